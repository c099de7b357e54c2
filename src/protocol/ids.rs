//! The numbers that name nodes, terms and entries.

use core::fmt;

use serde::{Deserialize, Serialize};

/// An election's number. A pre-election round has the number of the term it leads to.
pub type Term = u64;

/// A place in the log. The first entry is at 1, and 0 means "before any".
pub type Index = u64;

/// Microseconds since 1970 on the sequencer's clock. It never decides anything in the core.
pub type Time = u64;

/// Names one entry in every log that holds it. The greater txid is the more up to date.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Txid {
    pub term: Term,
    pub index: Index,
}

impl fmt::Display for Txid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.term, self.index)
    }
}

/// A member's stable number. A replacement gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct NodeId(u8);

impl NodeId {
    /// How many numbers there are: one for each bit of a [`super::NodeSet`].
    pub const COUNT: u8 = 64;

    /// # Panics
    /// If `number` is not below [`Self::COUNT`]. Use `try_from` on outside input.
    pub const fn new(number: u8) -> Self {
        assert!(number < Self::COUNT, "node numbers end at 63");
        Self(number)
    }

    pub const fn number(self) -> u8 {
        self.0
    }
}

impl TryFrom<u8> for NodeId {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        (number < Self::COUNT).then_some(Self(number)).ok_or("node numbers end at 63")
    }
}

/// Drawn at random when a data folder is first used, so that a node which lost its disk cannot
/// pass for the one that voted and acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Incarnation(pub u64);
