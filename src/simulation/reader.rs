//! An actor that follows the outputs.

use std::sync::Arc;

use super::audit::Audit;
use super::{Actor, Birth, Cast, Failure, Reach, Scene};
use crate::client::{Conversation, Reading, TailState, TailStep};
use crate::service::TailEnd;

struct Reader {
    state: TailState,
    audit: Audit,
    keeps_all: bool,
}

pub(super) fn reader(site: String) -> Cast {
    let make = |Birth { routes, timeout, keeps_all, .. }| -> Box<dyn Actor> {
        let state = TailState::new(routes, timeout, Reading { follow: true, ..Reading::default() });
        Box::new(Reader { state, audit: Audit::new(keeps_all), keeps_all })
    };
    Cast { name: "a reader".into(), cluster: 0, site, drift: 20, make: Arc::new(make) }
}

impl Actor for Reader {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.state
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        loop {
            match self.state.step() {
                TailStep::Page(page) => {
                    let count = self.audit.check("a reader", &page, &scene.referee.outputs)?;
                    scene.referee.reached.add(Reach::OutputRead, count);
                }
                TailStep::Waiting => return Ok(()),
                TailStep::Failed(TailEnd::Gone { .. }) if !self.keeps_all => {
                    scene.referee.reached.note(Reach::OutputsGone);
                    scene.restart = true;
                    return Ok(());
                }
                end => return Err(Failure::new("outputs", format!("a reader stops with {end:?}"))),
            }
        }
    }

    fn is_content(&self, scene: &Scene) -> bool {
        self.audit.has_read(scene.referee.outputs.len())
    }
}
