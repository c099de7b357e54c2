//! What came of the latest writes, so that a retry changes nothing and gets the same answer.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{KeyWrite, Rejection, WriteId, WriteOutcome};
use crate::protocol::Index;
use crate::service::access::Sender;

pub const OUTCOMES_KEPT: usize = 100_000;

/// Each client has ids of its own, so none can void another's write. They go by its name, since a
/// retry may come after a change of its rights.
type Id = (Sender, WriteId);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Outcomes {
    by_id: BTreeMap<Id, WriteOutcome>,
    /// Oldest first.
    places: VecDeque<(Index, Id)>,
    /// The latest write that is no longer kept.
    forgotten: Index,
}

impl Outcomes {
    /// None if no copy of the write has come before.
    pub(super) fn recall(&self, sender: &Sender, write: &KeyWrite) -> Option<WriteOutcome> {
        let may_be_forgotten = (write.after < self.forgotten).then_some(Err(Rejection::Forgotten));
        self.by_id.get(&(sender.clone(), write.id)).copied().or(may_be_forgotten)
    }

    pub(super) fn keep(&mut self, index: Index, id: Id, outcome: WriteOutcome) {
        self.by_id.insert(id.clone(), outcome);
        self.places.push_back((index, id));
        if self.places.len() > OUTCOMES_KEPT
            && let Some((index, id)) = self.places.pop_front()
        {
            self.by_id.remove(&id);
            self.forgotten = index;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.places.is_empty()
    }
}
