//! The log as the core sees it: every txid since the snapshot, but only the newest entries.

use alloc::{sync::Arc, vec, vec::Vec};

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::entries::Run;
use super::{Checkpoint, Entries, Entry, Index, Kind, Roster, Term, Txid};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Log {
    /// The entry before the oldest on disk.
    base: Txid,
    /// The first entry of each term after `base`.
    term_starts: Vec<Txid>,
    /// The roster in force at `applied`, then each later one, with where it takes effect.
    rosters: Vec<(Index, Arc<Roster>)>,
    /// The newest entries: some that are applied, and all that are not.
    cached: Cache,
    last: Txid,
    applied: Index,
    applied_weight: usize,
    backlog: usize,
}

impl Log {
    /// A log that ends at `applied`, with no entry in memory.
    pub(super) fn new(base: Txid, term_starts: Vec<Txid>, applied: Checkpoint) -> Self {
        Self {
            base,
            term_starts,
            rosters: vec![(applied.last.index, applied.roster)],
            cached: Cache::default(),
            last: applied.last,
            applied: applied.last.index,
            applied_weight: 0,
            backlog: 0,
        }
    }

    pub fn base(&self) -> Txid {
        self.base
    }

    pub fn last(&self) -> Txid {
        self.last
    }

    pub fn applied(&self) -> Index {
        self.applied
    }

    /// The weight of the entries that are not yet applied.
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    /// The latest roster, committed or not.
    pub fn roster(&self) -> &Arc<Roster> {
        &self.rosters.last().expect("one roster is always kept").1
    }

    /// Where the latest roster takes effect. After a restart, that is no earlier than `applied`.
    pub fn roster_start(&self) -> Index {
        self.rosters.last().expect("one roster is always kept").0
    }

    /// Each roster that is in force at or after `applied`, with where it takes effect.
    pub(super) fn rosters(&self) -> &[(Index, Arc<Roster>)] {
        &self.rosters
    }

    /// The last applied entry, and the roster in force there.
    pub fn checkpoint(&self) -> Checkpoint {
        let last = self.txid(self.applied).expect("the base is never past what is applied");
        Checkpoint { last, roster: self.rosters[0].1.clone() }
    }

    /// Known from the base to the last entry.
    pub fn txid(&self, index: Index) -> Option<Txid> {
        let start = self.term_starts.iter().rfind(|start| start.index <= index);
        let term = start.unwrap_or(&self.base).term;
        (self.base.index..=self.last.index).contains(&index).then_some(Txid { term, index })
    }

    pub fn holds(&self, txid: Txid) -> bool {
        self.txid(txid.index) == Some(txid)
    }

    pub(super) fn is_of_term(&self, index: Index, term: Term) -> bool {
        self.holds(Txid { term, index })
    }

    /// The oldest entry in memory. Older ones must be loaded.
    pub fn first_cached(&self) -> Index {
        self.last.index + 1 - self.cached.len() as u64
    }

    /// The entries from `first` to the end.
    ///
    /// # Panics
    /// If `first` is before [`Self::first_cached`].
    pub fn entries_from(&self, first: Index) -> impl Iterator<Item = &Entry> + Clone {
        self.cached.iter_from(self.place(first))
    }

    /// The first `count` of [`Self::entries_from`], which must have so many.
    pub fn share(&self, first: Index, count: usize) -> Entries {
        self.cached.share(self.place(first)..self.place(first) + count)
    }

    fn place(&self, index: Index) -> usize {
        (index - self.first_cached()) as usize
    }

    /// The entries from `first` on, until their weight reaches `limit`.
    pub(super) fn batch(&self, first: Index, limit: usize) -> Arc<[Entry]> {
        self.share(first, Entry::batch_length(self.entries_from(first), limit)).into_batch()
    }

    /// Changes no entry, but makes the newest cheap to share in batches of this weight.
    pub(super) fn end_batch(&mut self, limit: usize) {
        self.cached.batch_loose(limit);
    }

    pub(super) fn append(&mut self, entry: Entry) {
        self.account_for(&entry);
        self.cached.push(entry);
    }

    pub(super) fn append_run(&mut self, run: Run) {
        run.entries().iter().for_each(|entry| self.account_for(entry));
        self.cached.push_run(run);
    }

    fn account_for(&mut self, entry: &Entry) {
        let txid = Txid { term: entry.term, index: self.last.index + 1 };
        if txid.term != self.last.term {
            self.term_starts.push(txid);
        }
        if let Kind::Roster(roster) = &entry.kind {
            self.rosters.push((txid.index, roster.clone()));
        }
        self.last = txid;
        self.backlog += entry.weight();
    }

    /// Drops the entries after `kept`, none of which is applied.
    pub(super) fn cut_after(&mut self, kept: Index) {
        if kept == self.last.index {
            return;
        }
        self.backlog -= self.entries_from(kept + 1).map(Entry::weight).sum::<usize>();
        self.cached.truncate(self.place(kept + 1));
        self.last = self.txid(kept).expect("a cut lies inside the log");
        self.term_starts.retain(|start| start.index <= kept);
        self.rosters.retain(|&(start, _)| start <= kept);
    }

    /// Hands out the entries up to `through`, then keeps no more than `cache` of applied ones.
    pub(super) fn apply(&mut self, through: Index, cache: usize) -> Entries {
        let entries = self.share(self.applied + 1, (through - self.applied) as usize);
        let weight = entries.weight();
        self.backlog -= weight;
        self.applied_weight += weight;
        self.applied = through;
        let in_force = self.rosters.partition_point(|&(start, _)| start <= through) - 1;
        self.rosters.drain(..in_force);
        while self.applied_weight > cache {
            self.forget_oldest();
        }
        entries
    }

    /// Moves the base up to `through`, if that is an applied entry.
    pub(super) fn compact(&mut self, through: Index) {
        let Some(base) = self.txid(through).filter(|_| through <= self.applied) else {
            return;
        };
        self.base = base;
        self.term_starts.retain(|start| start.index > through);
        for _ in self.first_cached().through(through) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        self.applied_weight -= self.cached.forget_oldest();
    }
}
