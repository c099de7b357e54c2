//! What a node has flushed.

use std::sync::Arc;

use crate::protocol::{Ballot, Checkpoint, Durable, Entry, Index, Kind, Roster, Term, Txid, Write};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Disk {
    pub ballot: Ballot,
    /// Every entry from index 1. Those up to `base` stand for the snapshot that replaced them.
    pub log: Vec<Entry>,
    pub base: Index,
}

impl Disk {
    /// `snapshot` is the latest that the node has restored.
    pub fn write(&mut self, write: &Write, snapshot: &[Entry]) {
        self.ballot = write.ballot;
        if let Some(base) = write.restart_after {
            self.log = snapshot[..base.index.0 as usize].into();
            self.base = base.index;
        }
        self.log.truncate(write.first.0 as usize - 1);
        self.log.extend(write.entries.iter().cloned());
    }

    /// Loses the entries after `kept`, and notes where the log ended, as recovery does.
    pub fn damage(&mut self, kept: Index) {
        let highest = last(&self.log);
        self.log.truncate(kept.0 as usize);
        self.ballot = self.ballot.after_damage(highest, last(&self.log));
    }

    pub fn recover(&self, founding: &Arc<Roster>) -> Durable {
        let (snapshot, entries) = self.log.split_at(self.base.0 as usize);
        let applied = checkpoint(snapshot, founding);
        Durable {
            ballot: self.ballot,
            base: applied.last,
            term_starts: Vec::new(),
            applied,
            entries: entries.into(),
        }
    }
}

fn last(log: &[Entry]) -> Txid {
    Txid { term: log.last().map_or(Term::ZERO, |entry| entry.term), index: Index(log.len() as u64) }
}

/// The core's part of a snapshot of all of `log`.
pub fn checkpoint(log: &[Entry], founding: &Arc<Roster>) -> Checkpoint {
    let roster = log.iter().rev().find_map(|entry| match &entry.kind {
        Kind::Roster(roster) => Some(roster),
        Kind::Command(_) => None,
    });
    Checkpoint { last: last(log), roster: roster.unwrap_or(founding).clone() }
}
