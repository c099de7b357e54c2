//! Consecutive entries that share their batches, so that passing them on costs nothing for each.

use alloc::{sync::Arc, vec::Vec};
use core::hash::{Hash, Hasher};
use core::ops::Range;
use core::{fmt, mem};

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Entry;

/// Part of a batch. It is never empty.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) batch: Arc<[Entry]>,
    pub(super) part: Range<usize>,
}

impl Run {
    pub(super) fn entries(&self) -> &[Entry] {
        &self.batch[self.part.clone()]
    }
}

/// It is compared, hashed and stored as a list of entries, however they are batched.
#[derive(Clone, Default)]
pub struct Entries {
    /// Most have one run, and need no allocation.
    first: Option<Run>,
    rest: Vec<Run>,
}

impl Entries {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.first.iter().chain(&self.rest).flat_map(Run::entries)
    }

    pub fn len(&self) -> usize {
        self.first.iter().chain(&self.rest).map(|run| run.part.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn last(&self) -> Option<&Entry> {
        self.iter().next_back()
    }

    /// The sum of each [`Entry::weight`].
    pub fn weight(&self) -> usize {
        self.iter().map(Entry::weight).sum()
    }

    pub fn append(&mut self, later: Self) {
        later.first.into_iter().chain(later.rest).for_each(|run| self.push(run));
    }

    /// Drops the first `count`.
    pub fn skip(&mut self, mut count: usize) {
        let Self { first, rest } = mem::take(self);
        for mut run in first.into_iter().chain(rest) {
            let skipped = count.min(run.part.len());
            (run.part.start, count) = (run.part.start + skipped, count - skipped);
            self.push(run);
        }
    }

    pub(super) fn push(&mut self, run: Run) {
        match self.first {
            _ if run.part.is_empty() => {}
            None => self.first = Some(run),
            Some(_) => self.rest.push(run),
        }
    }

    /// It copies them only if they are not one whole batch.
    pub(super) fn into_batch(self) -> Arc<[Entry]> {
        match self.first {
            Some(run) if self.rest.is_empty() && run.part.len() == run.batch.len() => run.batch,
            _ => self.iter().cloned().collect(),
        }
    }
}

impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let (batch, mut all): (Arc<[Entry]>, _) = (entries.into_iter().collect(), Self::default());
        all.push(Run { part: 0..batch.len(), batch });
        all
    }
}

impl From<Vec<Entry>> for Entries {
    fn from(entries: Vec<Entry>) -> Self {
        entries.into_iter().collect()
    }
}

impl PartialEq for Entries {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Entries {}

impl Hash for Entries {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len().hash(state);
        self.iter().for_each(|entry| entry.hash(state));
    }
}

impl fmt::Debug for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut list = to.serialize_seq(Some(self.len()))?;
        self.iter().try_for_each(|entry| list.serialize_element(entry))?;
        list.end()
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Vec::deserialize(from).map(Self::from)
    }
}
