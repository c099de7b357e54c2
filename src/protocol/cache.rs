//! The entries that a log has in memory, kept in the batches in which they came.

use alloc::{collections::VecDeque, sync::Arc, vec::Vec};
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::Range;

use serde::{Deserialize, Serialize};

use super::entries::Run;
use super::{Entries, Entry};

/// Places count from its oldest entry. Like [`Entries`], it is only the list of them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Entry>", into = "Entries")]
pub(super) struct Cache {
    /// Each with how many entries had ever been batched before it.
    runs: VecDeque<(usize, Run)>,
    batched: usize,
    forgotten: usize,
    /// The newest, which came one at a time.
    loose: Vec<Entry>,
}

impl Cache {
    pub(super) fn len(&self) -> usize {
        self.batched - self.forgotten + self.loose.len()
    }

    pub(super) fn push(&mut self, entry: Entry) {
        self.loose.push(entry);
    }

    pub(super) fn push_run(&mut self, run: Run) {
        self.batch_loose(usize::MAX);
        self.add(run);
    }

    fn add(&mut self, run: Run) {
        let start = self.batched;
        self.batched += run.part.len();
        self.runs.push_back((start, run));
    }

    /// Batches of this weight, so that a message can share one whole.
    pub(super) fn batch_loose(&mut self, limit: usize) {
        let mut loose = core::mem::take(&mut self.loose);
        let mut rest = loose.drain(..);
        while let count @ 1.. = Entry::batch_length(rest.as_slice().iter(), limit) {
            let batch: Arc<[Entry]> = (0..count).map(|_| rest.next().expect("counted")).collect();
            self.add(Run { batch, part: 0..count });
        }
        drop(rest);
        self.loose = loose;
    }

    /// The runs from the one that holds `place`, each with how many of its entries are before that.
    fn runs_from(&self, place: usize) -> impl Iterator<Item = (&Run, usize)> + Clone {
        let at = self.forgotten + place;
        // It is mostly in the newest.
        let first = match self.runs.back() {
            _ if at >= self.batched => self.runs.len(),
            Some(&(start, _)) if start <= at => self.runs.len() - 1,
            _ => self.runs.partition_point(|&(start, _)| start <= at) - 1,
        };
        self.runs.range(first..).map(move |(start, run)| (run, at.saturating_sub(*start)))
    }

    fn loose_from(&self, place: usize) -> &[Entry] {
        &self.loose[(self.forgotten + place).saturating_sub(self.batched)..]
    }

    pub(super) fn iter_from(&self, place: usize) -> impl Iterator<Item = &Entry> + Clone {
        let batched = self.runs_from(place).flat_map(|(run, before)| &run.entries()[before..]);
        batched.chain(self.loose_from(place))
    }

    pub(super) fn share(&self, places: Range<usize>) -> Entries {
        let (mut entries, mut left) = (Entries::default(), places.len());
        for (Run { batch, part }, before) in self.runs_from(places.start) {
            if left == 0 {
                break;
            }
            let (start, count) = (part.start + before, left.min(part.len() - before));
            entries.push(Run { batch: batch.clone(), part: start..start + count });
            left -= count;
        }
        if left > 0 {
            entries.append(self.loose_from(places.start)[..left].iter().cloned().collect());
        }
        entries
    }

    pub(super) fn truncate(&mut self, length: usize) {
        let end = self.forgotten + length;
        self.loose.truncate(end.saturating_sub(self.batched));
        if end < self.batched {
            while self.runs.pop_back_if(|(start, _)| *start >= end).is_some() {}
            if let Some((start, run)) = self.runs.back_mut() {
                run.part.end = run.part.start + (end - *start);
            }
            self.batched = end;
        }
    }

    /// Gives its weight.
    pub(super) fn forget_oldest(&mut self) -> usize {
        if self.runs.is_empty() {
            self.batch_loose(usize::MAX);
        }
        let (start, run) = self.runs.front_mut().expect("only applied entries are forgotten");
        let weight = run.batch[run.part.start].weight();
        self.forgotten += 1;
        (*start, run.part.start) = (self.forgotten, run.part.start + 1);
        self.runs.pop_front_if(|(_, run)| run.part.is_empty());
        weight
    }
}

impl From<Vec<Entry>> for Cache {
    fn from(loose: Vec<Entry>) -> Self {
        Self { loose, ..Self::default() }
    }
}

impl From<Cache> for Entries {
    fn from(cache: Cache) -> Self {
        cache.share(0..cache.len())
    }
}

impl PartialEq for Cache {
    fn eq(&self, other: &Self) -> bool {
        self.iter_from(0).eq(other.iter_from(0))
    }
}

impl Eq for Cache {}

impl Hash for Cache {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len().hash(state);
        self.iter_from(0).for_each(|entry| entry.hash(state));
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter_from(0)).finish()
    }
}
