//! Holds a stream of outputs against the true ones.

use super::oracle::Oracle;
use crate::service::{Output, Page, Position, Topics};
use crate::simulation::Failure;

pub struct OutputCheck {
    /// How many of the true outputs lie behind it. None until the first, if any may be gone.
    next: Option<usize>,
    topics: Option<Topics>,
    /// How many were of other topics.
    passed_over: u64,
}

impl OutputCheck {
    /// For a stream from the oldest output kept.
    pub fn new(keeps_all: bool) -> Self {
        Self { next: keeps_all.then_some(0), topics: None, passed_over: 0 }
    }

    /// For a stream from just after the true output at this place.
    pub fn after(place: usize) -> Self {
        Self { next: Some(place + 1), ..Self::new(true) }
    }

    #[must_use]
    pub fn with_topics(self, topics: Option<Topics>) -> Self {
        Self { topics, ..self }
    }

    pub fn take_passed_over(&mut self) -> u64 {
        std::mem::take(&mut self.passed_over)
    }

    /// It asks the prefixes one by one, so as not to trust the node's search.
    fn pass_over(&mut self, truth: &[Output], through: Position) {
        let (Some(next), Some(topics)) = (&mut self.next, &self.topics) else { return };
        let is_other = |it: &&Output| {
            it.position <= through && !topics.prefixes().iter().any(|to| it.topic.starts_with(to))
        };
        let count = truth[*next..].iter().take_while(is_other).count();
        (*next, self.passed_over) = (*next + count, self.passed_over + count as u64);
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
            self.pass_over(truth, at);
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
        self.pass_over(truth, page.reached);
        match self.next.and_then(|next| truth.get(next)) {
            Some(due) if due.position <= page.reached => {
                wrong(format!("{who} skips output {}", due.position))
            }
            _ => Ok(count),
        }
    }
}

/// A stage's application must have been given each of its upstream's outputs once, in order, and with
/// the sender of the message that gave it.
pub fn check_stage(upstream: &Oracle, stage: &Oracle) -> Result<(), Failure> {
    let sender = |it: &Output| upstream.calls().occasion(it.position.index)?.sender.as_deref();
    if upstream.outputs().iter().map(|it| (sender(it), &it.bytes)).eq(stage.calls().messages()) {
        return Ok(());
    }
    let sentence = "a stage's messages and their senders are not its upstream's outputs and theirs";
    Err(Failure::new("exactly-once", sentence))
}
