//! What a node has flushed, and its latest snapshot.

use std::sync::Arc;

use diarchy::protocol::{Ballot, Checkpoint, Durable, Entry, Index, Roster, Txid, Write};

#[derive(Clone)]
pub struct Disk {
    pub ballot: Ballot,
    pub snapshot: Checkpoint,
    pub base: Txid,
    entries: Vec<Entry>,
}

impl Disk {
    pub fn new(founding: Arc<Roster>) -> Self {
        let Durable { ballot, base, applied, entries, .. } = Durable::new(founding);
        Self { ballot, snapshot: applied, base, entries }
    }

    pub fn last(&self) -> Txid {
        self.txid(self.base.index + self.entries.len() as u64).unwrap()
    }

    pub fn txid(&self, index: Index) -> Option<Txid> {
        match index.0.checked_sub(self.base.index.0)? {
            0 => Some(self.base),
            nth => Some(Txid { term: self.entries.get(nth as usize - 1)?.term, index }),
        }
    }

    pub fn after(&self, index: Index) -> &[Entry] {
        index
            .0
            .checked_sub(self.base.index.0)
            .map_or(&[], |skipped| &self.entries[skipped as usize..])
    }

    pub fn write(&mut self, write: Write) {
        assert!(write.ballot.term >= self.ballot.term, "a term went back");
        self.ballot = write.ballot;
        if let Some(base) = write.restart_after {
            self.restart_after(base);
        }
        assert!(write.first <= self.last().index + 1, "a flush left a gap");
        self.cut_after(write.first - 1);
        self.entries.extend(write.entries.iter().cloned());
    }

    pub fn cut_after(&mut self, kept: Index) {
        self.entries.truncate((kept - self.base.index) as usize);
    }

    pub fn compact(&mut self, through: Index) {
        (self.base, self.entries) = (self.txid(through).unwrap(), self.after(through).to_vec());
    }

    fn restart_after(&mut self, base: Txid) {
        (self.base, self.entries) = (base, Vec::new());
    }

    pub fn recover(&mut self) -> Durable {
        let applied = self.snapshot.last;
        if self.txid(applied.index) != Some(applied) {
            self.restart_after(applied);
        }
        let covered = (self.base.index + 1).through(applied.index);
        let mut term_starts: Vec<_> = covered.filter_map(|index| self.txid(index)).collect();
        term_starts.dedup_by_key(|txid| txid.term);
        Durable {
            ballot: self.ballot,
            base: self.base,
            term_starts,
            applied: self.snapshot.clone(),
            entries: self.after(applied.index).to_vec(),
        }
    }
}
