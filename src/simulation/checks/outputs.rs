//! Holds a stream of outputs against the true ones.

use crate::service::{Output, Page};
use crate::simulation::Failure;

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
