//! The numbers that name nodes, terms and entries.

use core::{
    fmt,
    num::ParseIntError,
    ops::{Add, AddAssign, Sub, SubAssign},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

/// Defines a point on a scale of its own. A distance between two points is a plain `u64`, and a
/// point is stored, sent and printed as its bare number.
macro_rules! scale {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl $name {
            pub const ZERO: Self = Self(0);
            pub const MAX: Self = Self(u64::MAX);

            pub const fn saturating_add(self, distance: u64) -> Self {
                Self(self.0.saturating_add(distance))
            }

            pub const fn saturating_sub(self, distance: u64) -> Self {
                Self(self.0.saturating_sub(distance))
            }

            pub fn checked_add(self, distance: u64) -> Option<Self> {
                self.0.checked_add(distance).map(Self)
            }

            pub fn checked_sub(self, distance: u64) -> Option<Self> {
                self.0.checked_sub(distance).map(Self)
            }

            /// How far this lies past `earlier`, or 0 if it does not.
            pub const fn since(self, earlier: Self) -> u64 {
                self.0.saturating_sub(earlier.0)
            }

            /// Each one from this to `last`, with both ends.
            pub fn through(self, last: Self) -> impl DoubleEndedIterator<Item = Self> + Clone {
                (self.0..=last.0).map(Self)
            }

            /// This one and each later one.
            pub fn onward(self) -> impl Iterator<Item = Self> + Clone {
                (self.0..).map(Self)
            }
        }

        impl Add<u64> for $name {
            type Output = Self;

            fn add(self, distance: u64) -> Self {
                Self(self.0 + distance)
            }
        }

        impl Sub<u64> for $name {
            type Output = Self;

            fn sub(self, distance: u64) -> Self {
                Self(self.0 - distance)
            }
        }

        impl Sub for $name {
            type Output = u64;

            fn sub(self, earlier: Self) -> u64 {
                self.0 - earlier.0
            }
        }

        impl AddAssign<u64> for $name {
            fn add_assign(&mut self, distance: u64) {
                self.0 += distance;
            }
        }

        impl SubAssign<u64> for $name {
            fn sub_assign(&mut self, distance: u64) {
                self.0 -= distance;
            }
        }

        impl From<u64> for $name {
            fn from(number: u64) -> Self {
                Self(number)
            }
        }

        impl From<$name> for u64 {
            fn from(point: $name) -> Self {
                point.0
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    };
}

scale! {
    /// An election's number. A pre-election round has the number of the term it leads to.
    ///
    /// It cannot pass for an [`Index`]:
    ///
    /// ```compile_fail,E0308
    /// use diarchy::protocol::{Index, Term, Txid};
    ///
    /// let (term, index) = (Term(1), Index(2));
    /// Txid { term: index, index: term };
    /// ```
    Term
}

scale! {
    /// A place in the log. The first entry is at 1, and 0 means "before any".
    Index
}

scale! {
    /// Microseconds since 1970 on the sequencer's clock. It never decides anything in the core.
    Time
}

/// Names one entry in every log that holds it. The greater txid is the more up to date.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Txid {
    pub term: Term,
    pub index: Index,
}

impl Txid {
    /// Past every log. As [`super::Ballot::lost`], it means that the node may have forgotten any
    /// promise: its term, its vote or entries.
    pub const UNKNOWN: Self = Self { term: Term::MAX, index: Index::MAX };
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
