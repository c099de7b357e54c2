//! The part of the replicated state that needs no application: leases, keys, history and subscriptions.
//!
//! A node keeps one copy beside its core, which is never behind the log, and another inside the
//! [`super::Service`], which goes at the application's pace and into snapshots.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::access::{AccessTable, Sender};
use super::kv::KeyValues;
use super::leases::{LeaseCommand, Leases};
use super::{
    Abandoned, Answer, ClientId, Command, Consumers, History, Intake, Internal, Operation, Skips,
};
use crate::protocol::{Entry, Index, Kind, Term, Time};

#[derive(Clone, Debug, Default)]
pub struct Coordination {
    pub(super) clock: LogClock,
    pub(super) born: Option<Time>,
    pub(super) leases: Leases,
    pub(super) keys: KeyValues,
    pub(super) history: History,
    pub(super) abandoned: Vec<Abandoned>,
    pub(super) intake: Intake,
    pub(super) subscriptions: Consumers,
    pub(super) skips: Skips,
    pub(super) access: AccessTable,
}

/// What is left to do for an entry.
pub enum Routed<'a> {
    Done,
    Answer(ClientId, Answer),
    /// It concerns the sessions or the application.
    Onward(Command<'a>, Sender),
}

/// The sequencer appends only what it can read, so passing over the entry would part the replicas.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("entry {0} was written by a newer release; upgrade this node")]
pub struct NewerEntry(Index);

/// Time as the log tells it, the same on every node. It adds up only the gaps between entries of
/// one term, so it never runs ahead of real time however the sequencers' clocks differ.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct LogClock {
    pub(super) now: Duration,
    term: Term,
    pub(super) stamp: Time,
}

impl LogClock {
    pub(super) fn advance(&mut self, entry: &Entry) {
        if entry.term == self.term && entry.time > self.stamp {
            self.now += Duration::from_micros(entry.time.since(self.stamp));
        }
        (self.term, self.stamp) = (entry.term, entry.time);
    }
}

impl Coordination {
    /// The stamp of the first entry. It tells this history from that of a cluster made afresh,
    /// and unlike the cluster's id it outlives a restore.
    pub fn born(&self) -> Option<Time> {
        self.born
    }

    pub fn leases(&self) -> &Leases {
        &self.leases
    }

    pub fn keys(&self) -> &KeyValues {
        &self.keys
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn abandoned(&self) -> &[Abandoned] {
        &self.abandoned
    }

    pub fn intake(&self) -> &Intake {
        &self.intake
    }

    /// Where the stages downstream stand. Their backlogs are in [`super::Processing::consumers`].
    pub fn subscriptions(&self) -> &Consumers {
        &self.subscriptions
    }

    pub fn skips(&self) -> &Skips {
        &self.skips
    }

    pub fn access(&self) -> &AccessTable {
        &self.access
    }

    /// Like [`Self::apply`], for a copy that has no application beside it. It decodes no message.
    #[inline]
    pub fn follow(
        &mut self,
        index: Index,
        entry: &Entry,
    ) -> Result<Option<(ClientId, Answer)>, NewerEntry> {
        if matches!(&entry.kind, Kind::Command(bytes) if Command::is_submit(bytes)) {
            self.keep_time(entry);
        } else if let Routed::Answer(client, answer) = self.apply(index, entry)? {
            return Ok(Some((client, answer)));
        }
        Ok(None)
    }

    fn keep_time(&mut self, entry: &Entry) {
        self.born.get_or_insert(entry.time);
        self.clock.advance(entry);
    }

    #[inline]
    pub fn apply<'a>(&mut self, index: Index, entry: &'a Entry) -> Result<Routed<'a>, NewerEntry> {
        self.keep_time(entry);
        let (command, grant) = match &entry.kind {
            Kind::Command(bytes) => Command::decode_with_grant(bytes).ok_or(NewerEntry(index))?,
            Kind::Roster(roster) => {
                self.history.record(index, entry, roster);
                return Ok(Routed::Done);
            }
        };
        // The sequencer may have let it in before the revocation had committed.
        let sender = match self.access.sender(grant) {
            None if acts_for_a_client(&command.operation) => return Ok(Routed::Done),
            sender => sender.flatten(),
        };
        let client = command.client;
        Ok(match &command.operation {
            Operation::Lease(lease) => {
                let held = self.keys.is_in_use().then(|| self.leases.token(lease.name())).flatten();
                let answer = self.leases.apply_for(sender, index, self.clock.now, client, lease);
                if held.is_some() && held != self.leases.token(lease.name()) {
                    self.keys.withdraw_address(index, lease.name());
                }
                answer.map_or(Routed::Done, |it| Routed::Answer(client, Answer::Lease(it)))
            }
            Operation::Write(write) => {
                let outcome = self.keys.apply(index, &sender, write, &self.leases);
                Routed::Answer(client, Answer::Written { id: write.id, index, outcome })
            }
            &Operation::Mark { tag } => Routed::Answer(client, Answer::Marked { tag, index }),
            &Operation::Internal(Internal::Note(roster)) => {
                self.history.annotate(roster, command.payload);
                Routed::Done
            }
            &Operation::Internal(Internal::Skip(skipped)) => {
                self.skips.record(index, entry, skipped, command.payload);
                Routed::Done
            }
            Operation::Internal(Internal::Access) => {
                let change = postcard::from_bytes(command.payload).or(Err(NewerEntry(index)))?;
                self.access.apply(index, change);
                Routed::Done
            }
            &Operation::Internal(internal) => {
                self.subscriptions.apply(internal);
                let is_next = self.intake.apply(internal);
                let is_dropped = internal.taken().is_some() && !is_next;
                if is_dropped { Routed::Done } else { Routed::Onward(command, None) }
            }
            _ => Routed::Onward(command, sender),
        })
    }
}

fn acts_for_a_client(operation: &Operation) -> bool {
    match operation {
        Operation::Internal(_) | Operation::Mark { .. } => false,
        Operation::Lease(lease) => !matches!(**lease, LeaseCommand::Lapse(_)),
        _ => true,
    }
}
