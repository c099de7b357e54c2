//! What survives a crash.

use alloc::{sync::Arc, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Entries, Entry, Index, NodeId, Roster, Term, Txid};

/// What a node has promised in elections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ballot {
    pub term: Term,
    /// Whom it voted for in `term`.
    pub vote: Option<NodeId>,
    /// Where the log ended before damage cut it short. The node takes no part in elections until
    /// its log is that far again. [`Txid::UNKNOWN`] puts the node in doubt.
    pub lost: Option<Txid>,
}

/// The core's part of a snapshot: the last entry that it covers, and the roster in force there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checkpoint {
    pub last: Txid,
    pub roster: Arc<Roster>,
}

/// One flush. After a crash the disk must hold all of it or none of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Write {
    pub ballot: Ballot,
    /// Drop every entry first: the log now starts after this one, which a stored snapshot covers.
    pub restart_after: Option<Txid>,
    /// The index of the first of `entries`. Whatever the disk holds from here on is dropped, even if
    /// `entries` is empty.
    pub first: Index,
    pub entries: Entries,
}

/// All that a restarted node is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Durable {
    pub ballot: Ballot,
    /// The entry before the oldest that the disk can still load.
    pub base: Txid,
    /// The first entry of each term among those after `base` and up to `applied`.
    pub term_starts: Vec<Txid>,
    /// How far the application has got: entries up to here are committed, and stay on disk.
    pub applied: Checkpoint,
    /// The entries after `applied`.
    pub entries: Vec<Entry>,
}

impl Durable {
    /// The disk of a node that has never run.
    pub fn new(founding: Arc<Roster>) -> Self {
        Self {
            ballot: Ballot::default(),
            base: Txid::default(),
            term_starts: Vec::new(),
            applied: Checkpoint { last: Txid::default(), roster: founding },
            entries: Vec::new(),
        }
    }
}
