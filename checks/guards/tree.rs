//! Every entry that the node or a peer has made. A log is named by its last txid.

use std::collections::BTreeMap;
use std::sync::Arc;

use diarchy::protocol::{Checkpoint, Entry, Index, Kind, LogSlice, Roster, Term, Txid};

pub struct Tree {
    founding: Arc<Roster>,
    /// Each with the one before it.
    entries: BTreeMap<Txid, (Txid, Entry)>,
}

impl Tree {
    pub fn new(founding: Arc<Roster>) -> Self {
        Self { founding, entries: BTreeMap::new() }
    }

    pub fn add(&mut self, previous: Txid, entry: &Entry) -> Txid {
        let txid = Txid { term: entry.term, index: previous.index + 1 };
        self.entries.entry(txid).or_insert_with(|| (previous, entry.clone()));
        txid
    }

    pub fn all(&self) -> impl Iterator<Item = Txid> {
        [Txid::default()].into_iter().chain(self.entries.keys().copied())
    }

    /// The last entry of `term`.
    pub fn tip(&self, term: Term) -> Option<Txid> {
        self.all().filter(|txid| txid.term == term).last()
    }

    /// `log`, cut after `index`.
    pub fn up_to(&self, mut log: Txid, index: Index) -> Txid {
        while log.index > index {
            log = self.entries[&log].0;
        }
        log
    }

    /// The entries of `log` that follow `index`.
    pub fn after(&self, mut log: Txid, index: Index) -> Vec<Entry> {
        let mut entries = Vec::new();
        while log.index > index {
            let (previous, entry) = &self.entries[&log];
            entries.insert(0, entry.clone());
            log = *previous;
        }
        entries
    }

    pub fn slice(&self, log: Txid, after: Index, commit: Index) -> LogSlice {
        LogSlice {
            previous: self.up_to(log, after),
            entries: self.after(log, after).into(),
            commit,
        }
    }

    pub fn checkpoint(&self, last: Txid) -> Checkpoint {
        let mut entries = self.after(last, Index::ZERO).into_iter().rev();
        let roster = entries.find_map(|entry| match entry.kind {
            Kind::Roster(roster) => Some(roster),
            Kind::Command(_) => None,
        });
        Checkpoint { last, roster: roster.unwrap_or_else(|| self.founding.clone()) }
    }
}
