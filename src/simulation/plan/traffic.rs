//! Sorts what reaches a node, so that a fault can pick some of it.

use std::fmt;

use bytes::Bytes;

use crate::protocol::{Index, Message, Term, Txid};
use crate::server::{DiskDone, Done, StateDone};
use crate::simulation::Dice;
use crate::wire::codec;

/// A kind of message from a peer, or of a disk job's outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Traffic {
    Credential,
    Endorse,
    RequestVote,
    Vote,
    /// A `Sync` that has some.
    Entries,
    Heartbeat,
    Offer,
    Ack,
    Reject,
    Commit,
    /// The core's other messages.
    Other,
    /// What drivers say among themselves, such as the chunks of a snapshot.
    Driver,
    Flushed,
    /// A peer's snapshot is on the disk.
    Fetched,
    /// A load, a compaction or a snapshot of its own.
    Housekeeping,
}

impl Traffic {
    const ALL: [Self; 15] = [
        Self::Credential,
        Self::Endorse,
        Self::RequestVote,
        Self::Vote,
        Self::Entries,
        Self::Heartbeat,
        Self::Offer,
        Self::Ack,
        Self::Reject,
        Self::Commit,
        Self::Other,
        Self::Driver,
        Self::Flushed,
        Self::Fetched,
        Self::Housekeeping,
    ];
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TrafficSet(u16);

impl TrafficSet {
    pub const NONE: Self = Self(0);

    pub const fn of(kinds: &[Traffic]) -> Self {
        match kinds {
            [] => Self::NONE,
            [first, rest @ ..] => Self(Self::of(rest).0 | 1 << *first as u16),
        }
    }

    /// Each kind is in it with this chance.
    pub fn draw(dice: &mut Dice, percent: u32) -> Self {
        Self::of(&Vec::from_iter(Traffic::ALL.into_iter().filter(|_| dice.percent(percent))))
    }

    pub fn contains(self, kind: Traffic) -> bool {
        self.0 >> kind as u16 & 1 == 1
    }
}

impl fmt::Debug for TrafficSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(Traffic::ALL.iter().filter(|&&kind| self.contains(kind))).finish()
    }
}

/// A message's or an outcome's kind, with the term and the index that it speaks of, or zeros.
#[derive(Clone, Copy)]
pub struct Label {
    pub kind: Traffic,
    pub term: Term,
    pub index: Index,
}

impl Label {
    fn new(kind: Traffic, term: Term, index: Index) -> Self {
        Self { kind, term, index }
    }

    fn bare(kind: Traffic) -> Self {
        Self::new(kind, Term::ZERO, Index::ZERO)
    }

    pub fn of_message(bytes: &Bytes) -> Self {
        let Ok(envelope) = codec::decode_envelope(bytes) else {
            return Self::bare(Traffic::Driver);
        };
        let (kind, term, index) = match envelope.message {
            Message::Credential { credential, .. } => {
                (Traffic::Credential, credential.round, credential.txid.index)
            }
            Message::Endorse { round, txid } => (Traffic::Endorse, round, txid.index),
            Message::RequestVote { term, txid } => (Traffic::RequestVote, term, txid.index),
            Message::Vote { term, txid } => (Traffic::Vote, term, txid.index),
            Message::Sync { term, slice } => match slice.entries.len() as u64 {
                0 => (Traffic::Heartbeat, term, slice.previous.index),
                count => (Traffic::Entries, term, slice.previous.index + count),
            },
            Message::Offer { term, base } => (Traffic::Offer, term, base.index),
            Message::Ack { term, index, .. } => (Traffic::Ack, term, index),
            Message::Reject { term, hint } => (Traffic::Reject, term, hint),
            Message::Commit { term, index } => (Traffic::Commit, term, index),
            Message::Handover { term, .. }
            | Message::Fetch { round: term, .. }
            | Message::Copy { round: term, .. } => (Traffic::Other, term, Index::ZERO),
            _ => return Self::bare(Traffic::Other),
        };
        Self::new(kind, term, index)
    }

    /// None for an outcome that the core never hears of.
    pub fn of_outcome(done: &Done) -> Option<Self> {
        Some(match done {
            Done::Disk(DiskDone::Flushed { .. }) => Self::bare(Traffic::Flushed),
            Done::SnapshotReceived(Some(snapshot)) => {
                let Txid { term, index } = snapshot.checkpoint().last;
                Self::new(Traffic::Fetched, term, index)
            }
            &Done::Disk(
                DiskDone::Loaded { first: index, .. } | DiskDone::Compacted { base: index, .. },
            )
            | &Done::State(StateDone::SnapshotStored { index, .. }) => {
                Self::new(Traffic::Housekeeping, Term::ZERO, index)
            }
            _ => return None,
        })
    }
}
