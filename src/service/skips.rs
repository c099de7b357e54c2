//! The entries that an operator has told the application to pass over.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::protocol::{Entry, Index, Time};

/// A snapshot follows each skip, so the older ones are needed only for `history`.
const KEPT: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    /// The entry that the application never got.
    pub skipped: Index,
    /// How the application failed on it.
    pub cause: String,
    /// These two are of the entry that ordered it.
    pub index: Index,
    pub time: Time,
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skips(VecDeque<Skip>);

impl Skips {
    /// The longest cause, in bytes.
    pub const LONGEST_CAUSE: usize = 512;

    pub fn iter(&self) -> impl Iterator<Item = &Skip> {
        self.0.iter()
    }

    /// The first skipped entry from `first` on.
    pub fn next_from(&self, first: Index) -> Option<Index> {
        let later = self.0.iter().rev().take_while(|skip| skip.index > first);
        later.map(|skip| skip.skipped).filter(|&skipped| skipped >= first).min()
    }

    pub(super) fn record(&mut self, index: Index, entry: &Entry, skipped: Index, cause: &[u8]) {
        if self.next_from(skipped) != Some(skipped) {
            let cause = String::from_utf8_lossy(cause).into();
            self.0.push_back(Skip { skipped, cause, index, time: entry.time });
            self.0.drain(..self.0.len().saturating_sub(KEPT));
        }
    }
}
