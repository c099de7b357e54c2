//! Numbered outputs, in the one form that memory, disk and network share.

use std::{fmt, iter, str::FromStr};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::MAX_MESSAGE;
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    pub position: Position,
    pub bytes: Bytes,
}

/// Takes the outputs of the message being applied.
#[derive(Debug)]
pub struct Outputs {
    records: Vec<u8>,
    next: Position,
    /// Where the present message's records start.
    start: usize,
    oversized: bool,
}

impl Default for Outputs {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            next: Position::end_of(Index::ZERO),
            start: 0,
            oversized: false,
        }
    }
}

impl Outputs {
    /// Adds an output. If it is over [`MAX_MESSAGE`] bytes, the message has no outputs at all and
    /// its reply says why.
    pub fn push(&mut self, output: impl AsRef<[u8]>) {
        let output = output.as_ref();
        self.oversized |= output.len() > MAX_MESSAGE;
        postcard::to_io(&(self.next, output.len()), &mut self.records).expect("a Vec has room");
        self.records.extend_from_slice(output);
        self.next.ordinal += 1;
    }

    /// Numbers the outputs that follow as those of the entry at `index`.
    pub fn begin(&mut self, index: Index) {
        self.next = Position { index, ordinal: 0 };
        self.start = self.records.len();
        self.oversized = false;
    }

    pub(super) fn is_oversized(&self) -> bool {
        self.oversized
    }

    /// The records since `begin` and the position of the last, if there are any.
    pub(super) fn since_begin(&self) -> Option<(&[u8], Position)> {
        let records = Some(&self.records[self.start..]).filter(|records| !records.is_empty())?;
        Some((records, Position { ordinal: self.next.ordinal - 1, ..self.next }))
    }

    /// Drops the outputs since `begin`.
    pub(super) fn discard(&mut self) {
        self.records.truncate(self.start);
    }

    pub(crate) fn truncate(&mut self, size: usize) {
        self.records.truncate(size);
    }

    /// How many bytes `take` would give.
    pub fn size(&self) -> usize {
        self.records.len()
    }

    /// Everything pushed so far, which is all the outputs up to the entry at `through`.
    pub fn take(&mut self, through: Index) -> Page {
        // The buffer is worth keeping for the next page, unless one message has made it huge.
        let records = match self.records.len() > 2 * MAX_MESSAGE {
            true => std::mem::take(&mut self.records).into(),
            false => Bytes::copy_from_slice(&self.records),
        };
        self.records.clear();
        self.start = 0;
        Page { records, reached: Position::end_of(through) }
    }
}

/// Consecutive outputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Page {
    /// For each output: its position, its length and its bytes.
    pub records: Bytes,
    /// Where the next page starts: at the last output here, or beyond it.
    pub reached: Position,
}

impl Page {
    /// Each output's position and bytes, and the offset at which its record ends.
    fn walk(&self) -> impl Iterator<Item = (Position, &[u8], usize)> {
        let mut rest = &self.records[..];
        iter::from_fn(move || {
            let ((position, bytes), after) = postcard::take_from_bytes(rest).ok()?;
            rest = after;
            Some((position, bytes, self.records.len() - rest.len()))
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = Output> {
        self.walk()
            .map(|(position, bytes, _)| Output { position, bytes: self.records.slice_ref(bytes) })
    }

    /// The part that follows `position`.
    #[must_use]
    pub fn after(&self, position: Position) -> Self {
        let skipped = self.walk().take_while(|&(at, ..)| at <= position).last();
        let start = skipped.map_or(0, |(.., end)| end);
        Self { records: self.records.slice(start..), reached: self.reached.max(position) }
    }

    /// The outputs up to `position`, and the rest.
    pub fn split(&self, position: Position) -> (Self, Self) {
        let rest = self.after(position);
        let records = self.records.slice(..self.records.len() - rest.records.len());
        (Self { records, reached: self.reached.min(position) }, rest)
    }

    /// The first outputs, until they fill `limit` bytes.
    #[must_use]
    pub fn up_to(self, limit: usize) -> Self {
        if self.records.len() <= limit {
            return self;
        }
        let cut = self.walk().find(|&(.., end)| end >= limit).map(|(at, _, end)| (at, end));
        match cut.filter(|&(_, end)| end < self.records.len()) {
            Some((reached, end)) => Self { records: self.records.slice(..end), reached },
            None => self,
        }
    }

    /// Consecutive pages as one.
    pub fn join(pages: &[Self]) -> Option<Self> {
        let records = match pages {
            [only] => only.records.clone(),
            _ => pages.iter().map(|page| &page.records[..]).collect::<Vec<_>>().concat().into(),
        };
        Some(Self { records, reached: pages.last()?.reached })
    }
}
