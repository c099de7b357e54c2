//! What clients did with keys and were told, and whether one copy of the keys could have said it.

use std::collections::BTreeMap;

use bytes::Bytes;
use itertools::Itertools;
use porcupine_rs::{Model, Operation, check_operations};

use crate::protocol::Index;
use crate::service::kv::{Item, KeyChange, KeyWrite, Rejection, Version, WriteId, WriteOutcome};
use crate::simulation::Failure;

/// One read or write of one key, between two moments.
#[derive(Clone, Debug)]
pub struct KeyCall {
    pub key: String,
    pub sent: i64,
    /// None if its client never learnt the outcome.
    pub answered: Option<i64>,
    pub deed: KeyDeed,
}

#[derive(Clone, Debug)]
pub enum KeyDeed {
    Read(Option<(Version, Bytes)>),
    Write { value: Option<Bytes>, if_version: Option<Version>, outcome: WriteOutcome },
}

/// Whether one copy of each key, taking each call between its sending and its answer, says the same.
pub fn are_keys_linearizable(calls: Vec<KeyCall>) -> bool {
    let operation = |call: KeyCall| Operation::<OneKey> {
        client_id: None,
        call_time: call.sent,
        return_time: call.answered.unwrap_or(i64::MAX),
        op: call.deed,
        metadata: None,
    };
    let by_key = calls.into_iter().map(|call| (call.key.clone(), operation(call))).into_group_map();
    by_key.values().all(|operations| check_operations(operations))
}

#[derive(Clone)]
struct OneKey;

impl Model for OneKey {
    /// The version of its latest change, and its value.
    type State = (Version, Option<Bytes>);
    type Op = KeyDeed;
    type Metadata = ();

    fn init() -> Self::State {
        (Index::ZERO, None)
    }

    fn step(state @ (changed, old): &Self::State, deed: &KeyDeed) -> (bool, Self::State) {
        let version = if old.is_some() { *changed } else { Index::ZERO };
        let (value, if_version, outcome) = match deed {
            KeyDeed::Read(seen) => {
                return (*seen == old.clone().map(|it| (version, it)), state.clone());
            }
            KeyDeed::Write { value, if_version, outcome } => (value, if_version, outcome),
        };
        let (fits, is_void) =
            (if_version.is_none_or(|it| it == version), old.is_none() && value.is_none());
        let is_right = match *outcome {
            Ok(Some(new)) => return (fits && !is_void && new > *changed, (new, value.clone())),
            Ok(None) => fits && is_void,
            Err(Rejection::OtherVersion(told)) => !fits && told == version,
            Err(why) => why == Rejection::NotHolder,
        };
        (is_right, state.clone())
    }
}

#[derive(Default)]
pub struct KeyHistory {
    events: i64,
    reads: Vec<KeyCall>,
    writes: BTreeMap<WriteId, Sent>,
    /// All that the committed log has changed.
    changes: Vec<KeyChange>,
}

struct Sent {
    write: KeyWrite,
    sent: i64,
    answered: Option<i64>,
    /// Of its first copy in the committed log.
    outcome: Option<WriteOutcome>,
}

impl KeyHistory {
    /// Each moment is later than the one before.
    pub fn moment(&mut self) -> i64 {
        self.events += 1;
        self.events
    }

    pub fn read(&mut self, key: &str, sent: i64, item: Option<&Item>) {
        let deed = KeyDeed::Read(item.map(|item| (item.version, item.value.clone())));
        let answered = Some(self.moment());
        self.reads.push(KeyCall { key: key.into(), sent, answered, deed });
    }

    pub fn sent(&mut self, write: KeyWrite) {
        let sent = self.moment();
        self.writes.insert(write.id, Sent { write, sent, answered: None, outcome: None });
    }

    /// Whether the log has had this write before.
    pub fn committed(&mut self, id: WriteId, outcome: WriteOutcome) -> Result<bool, Failure> {
        let Some(Sent { write, outcome: first, .. }) = self.writes.get_mut(&id) else {
            return Ok(false);
        };
        match (first.replace(outcome), outcome) {
            (Some(first), _) if first != outcome => {
                let sentence = format!("a write gives {first:?}, and its retry {outcome:?}");
                Err(Failure::new("exactly-once", sentence))
            }
            (None, Ok(Some(version))) => {
                let KeyWrite { key, value, .. } = write.clone();
                self.changes.push(KeyChange { key, value, version });
                Ok(false)
            }
            (first, _) => Ok(first.is_some()),
        }
    }

    pub fn answered(&mut self, id: WriteId, outcome: WriteOutcome) -> Result<(), Failure> {
        let now = self.moment();
        let sent = self.writes.get_mut(&id).filter(|sent| sent.outcome == Some(outcome));
        let sentence =
            || format!("a write is answered with {outcome:?}, which the log does not say");
        sent.ok_or_else(|| Failure::new("exactly-once", sentence()))?.answered = Some(now);
        Ok(())
    }

    pub fn followed(
        &self,
        after: Index,
        through: Index,
        told: &[KeyChange],
    ) -> Result<(), Failure> {
        let due = self.changes.iter().filter(|it| after < it.version && it.version <= through);
        let sentence =
            || format!("a follower is given other changes than those from {after} to {through}");
        if due.eq(told) { Ok(()) } else { Err(Failure::new("linearizable", sentence())) }
    }

    /// A write that is in doubt counts if the log has it, and otherwise never happened.
    pub fn calls(&self) -> Vec<KeyCall> {
        let writes =
            self.writes.values().filter_map(|&Sent { ref write, sent, answered, outcome }| {
                let (value, if_version) = (write.value.clone(), write.conditions.if_version);
                let deed = KeyDeed::Write { value, if_version, outcome: outcome? };
                Some(KeyCall { key: write.key.clone(), sent, answered, deed })
            });
        writes.chain(self.reads.iter().cloned()).collect()
    }
}
