//! Where an output stands in the log.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::protocol::Index;

/// Names an output for good: the index of its message, and which of that message's outputs it is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    pub index: Index,
    /// Counts from 0.
    pub ordinal: u32,
}

impl Position {
    /// Before every output.
    pub const START: Self = Self::end_of(Index::ZERO);

    /// After every output of the entry at `index`, and before any of the next.
    pub const fn end_of(index: Index) -> Self {
        Self { index, ordinal: u32::MAX }
    }

    /// The last entry that has no output after this position.
    pub fn whole_through(self) -> Index {
        if self.ordinal == u32::MAX { self.index } else { self.index.saturating_sub(1) }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::START => f.write_str("0.0"),
            Self { index, ordinal } => write!(f, "{index}.{ordinal}"),
        }
    }
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(index, ordinal): (&str, &str)| {
            Some(Self { index: index.parse().ok()?, ordinal: ordinal.parse().ok()? })
        };
        text.split_once('.').and_then(parse).ok_or("a position is INDEX.ORDINAL, such as 17.0")
    }
}
