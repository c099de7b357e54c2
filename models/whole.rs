//! A model that is small enough to be searched as it is, with no reduction.

use std::sync::Arc;
use std::time::Instant;

use super::model::{At, Narrated};
use super::{About, Control, Counterexample, Guide, Model, Position, Report, run};

pub(super) struct Whole<S>(pub Arc<S>);

impl<S: Narrated> Model for Whole<S> {
    fn about(&self) -> &About {
        self.0.about()
    }

    fn guide(&self) -> Guide {
        self.0.guide()
    }

    fn start(&self) -> Arc<dyn Position> {
        Arc::new(At::start(&self.0))
    }

    fn check(&self, control: &Control) -> Report {
        let (about, began, start) = (self.about(), Instant::now(), At::start(&self.0));
        let search = run::depth_first(&self.0, about.goal(), control);
        let broken = about.worth_showing(search.found);
        let counterexample = search.path.as_ref().map(|path| {
            let shortest = self.0.shortest(&self.0.start(), broken, control);
            Counterexample::new(&start, shortest.as_ref().unwrap_or(path), broken, shortest.is_ok())
        });
        Report::new(about, &search, counterexample, began)
    }
}
