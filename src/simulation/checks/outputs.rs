//! Holds a stream of outputs against the true ones.

use crate::protocol::Index;
use crate::service::{self, Output, Outputs, Page};
use crate::simulation::{ClusterPlan, Failure};

pub struct OutputCheck {
    /// How many of the true outputs lie behind it. None until the first, if any may be gone.
    next: Option<usize>,
}

impl OutputCheck {
    /// For a stream from the oldest output kept.
    pub fn new(keeps_all: bool) -> Self {
        Self { next: keeps_all.then_some(0) }
    }

    /// For a stream from just after the true output at this place.
    pub fn after(place: usize) -> Self {
        Self { next: Some(place + 1) }
    }

    /// Whether it has read the first `count` outputs, or those of them that were kept.
    pub fn has_read(&self, count: usize) -> bool {
        self.next.is_none_or(|next| next >= count)
    }

    /// The page must hold exactly the next outputs, up to where it says that it reaches. Gives
    /// their number.
    pub fn check(&mut self, who: &str, page: &Page, truth: &[Output]) -> Result<u64, Failure> {
        let wrong = |sentence| Err(Failure::new("outputs", sentence));
        let mut count = 0;
        for output in page.outputs() {
            let at = output.position;
            let next =
                self.next.get_or_insert_with(|| truth.partition_point(|it| it.position < at));
            match truth.get(*next) {
                Some(due) if *due == output => (*next, count) = (*next + 1, count + 1),
                Some(due) if due.position != at => {
                    return wrong(format!("{who} has output {at} where {} is due", due.position));
                }
                _ => return wrong(format!("{who} has an output {at} that is not the true one")),
            }
        }
        match self.next.and_then(|next| truth.get(next)) {
            Some(due) if due.position <= page.reached => {
                wrong(format!("{who} skips output {}", due.position))
            }
            _ => Ok(count),
        }
    }
}

/// A stage's outputs must be those of one copy of its application that was given each of its
/// upstream's outputs once, in order.
pub fn check_stage(plan: &ClusterPlan, given: &[Output], own: &[Output]) -> Result<(), Failure> {
    let (mut application, mut due) = ((plan.application)(), Outputs::default());
    let failed = |why: service::Failure| Failure::new("keeps-running", why.to_string());
    application.configure(&plan.setup.app_settings).map_err(failed)?;
    for output in given {
        due.begin(Index(1));
        application.apply(&output.bytes, &mut due).map_err(failed)?;
    }
    if due.take(Index(1)).outputs().map(|it| it.bytes).eq(own.iter().map(|it| &it.bytes)) {
        return Ok(());
    }
    Err(Failure::new(
        "exactly-once",
        "a stage's outputs are not those that its upstream's would give",
    ))
}
