//! The log as a plain vector, and random steps taken on it and on storage alike.

use bytes::Bytes;
use diarchy::{
    protocol::{Ballot, Checkpoint, Durable, Entry, Index, Kind, NodeId, Term, Time, Txid, Write},
    simulation::SimDisk,
    storage::{Error, Recovered},
};
use proptest::prelude::*;

use crate::samples::{checkpoint, command, load_all, roster, unpack};

#[derive(Clone, Debug)]
pub enum Step {
    /// Drop up to `cut` entries, append a command of each size (a roster for 0), and commit.
    Write {
        cut: u64,
        sizes: Vec<usize>,
        elect: bool,
        commit: u64,
    },
    Mark {
        commit: u64,
    },
    /// Commit without telling the journal, store a snapshot there, and compact.
    Snapshot {
        commit: u64,
    },
    /// Store a peer's snapshot, and restart the log after it.
    Fetch {
        ahead: u64,
        entries: usize,
    },
    Spare,
}

pub fn step() -> impl Strategy<Value = Step> {
    let cut = prop_oneof![3 => Just(0), 1 => 0..12u64];
    let size = prop_oneof![2 => Just(0), 12 => 1..60usize, 1 => 500..3000usize];
    let write = (cut, prop::collection::vec(size, 0..5), prop::bool::weighted(0.2), 0..3u64);
    prop_oneof![
        14 => write.prop_map(|(cut, sizes, elect, commit)| Step::Write { cut, sizes, elect, commit }),
        2 => (0..9u64).prop_map(|commit| Step::Mark { commit }),
        2 => (0..20u64).prop_map(|commit| Step::Snapshot { commit }),
        1 => (1..20u64, 0..3usize).prop_map(|(ahead, entries)| Step::Fetch { ahead, entries }),
        2 => Just(Step::Spare),
    ]
}

#[derive(Clone, Debug)]
pub struct Model {
    pub ballot: Ballot,
    /// What `entries` follow. The model never compacts.
    pub floor: Checkpoint,
    pub entries: Vec<Entry>,
    pub hint: Index,
    pub snapshot: Index,
}

impl Model {
    pub fn new() -> Self {
        Self {
            ballot: Ballot::default(),
            floor: checkpoint(Term::ZERO, Index::ZERO),
            entries: Vec::new(),
            hint: Index::ZERO,
            snapshot: Index::ZERO,
        }
    }

    pub fn last(&self) -> Txid {
        self.at(self.floor.last.index + self.entries.len() as u64).last
    }

    pub fn applied(&self) -> Index {
        self.hint.max(self.snapshot)
    }

    fn after(&self, index: Index) -> &[Entry] {
        &self.entries[(index - self.floor.last.index) as usize..]
    }

    fn at(&self, index: Index) -> Checkpoint {
        let mut at = self.floor.clone();
        for entry in &self.entries[..(index - self.floor.last.index) as usize] {
            at.last.index += 1;
            at.last.term = entry.term;
            if let Kind::Roster(roster) = &entry.kind {
                at.roster = roster.clone();
            }
        }
        at
    }

    fn committed(&self, more: u64) -> Index {
        self.last().index.min(self.applied() + more)
    }

    /// Takes the step on both. If storage fails, the model is as if it had not.
    pub fn take(&mut self, step: &Step, node: &mut Recovered<SimDisk>) -> Result<(), Error> {
        match *step {
            Step::Write { cut, ref sizes, elect, commit } => {
                let kept = self.last().index.saturating_sub(cut).max(self.applied());
                if elect || cut > 0 || self.ballot.term == Term::ZERO {
                    self.elect();
                }
                self.entries.truncate((kept - self.floor.last.index) as usize);
                self.hint = self.committed(commit);
                node.journal.flush(&self.append(None, sizes), self.hint)
            }
            Step::Mark { commit } => {
                self.hint = self.committed(commit);
                node.journal.mark(self.hint)
            }
            Step::Snapshot { commit } if self.committed(commit) > Index::ZERO => {
                self.snapshot = self.committed(commit);
                let checkpoint = self.at(self.snapshot);
                node.snapshots.store(&checkpoint, &image(&checkpoint))?;
                node.snapshots.remove_before(self.snapshot)?;
                node.journal.compact(self.snapshot)?.run()?;
                assert!(node.journal.base().index <= self.snapshot);
                Ok(())
            }
            Step::Snapshot { .. } => Ok(()),
            Step::Fetch { ahead, entries } => {
                let hint = self.hint;
                self.elect();
                self.snapshot = self.applied() + ahead;
                self.hint = self.snapshot;
                self.floor = checkpoint(self.ballot.term, self.snapshot);
                self.entries.clear();
                let write = self.append(Some(self.floor.last), &vec![9; entries]);
                node.snapshots.store(&self.floor, &image(&self.floor))?;
                node.journal.flush(&write, hint)?;
                node.snapshots.remove_before(self.snapshot)
            }
            Step::Spare => node.journal.spare().map_or(Ok(()), |spare| spare.prepare()),
        }
    }

    fn elect(&mut self) {
        self.ballot.term += 1;
        self.ballot.vote = NodeId::try_from((self.ballot.term.0 * 23 % 90) as u8).ok();
    }

    fn append(&mut self, restart_after: Option<Txid>, sizes: &[usize]) -> Write {
        let (term, first) = (self.ballot.term, self.last().index + 1);
        let entry = |(index, &size): (Index, &usize)| {
            let mut entry =
                command(term, vec![(index.0 * 7 + term.0) as u8; size.saturating_sub(1)]);
            entry.time = Time(index.0);
            if size == 0 {
                entry.kind = Kind::Roster(roster(&format!("{term}:{index}")));
            }
            entry
        };
        let entries: Vec<Entry> = first.onward().zip(sizes).map(entry).collect();
        self.entries.extend_from_slice(&entries);
        Write { ballot: self.ballot, restart_after, first, entries: entries.into() }
    }

    /// Whether the journal gives back this log.
    pub fn is_loaded_by(&self, node: &mut Recovered<SimDisk>) -> bool {
        let base = node.journal.base();
        (self.floor.last.index..=self.snapshot).contains(&base.index)
            && base == self.at(base.index).last
            && node.journal.last() == self.last()
            && load_all(&mut node.journal, 200) == self.after(base.index)
    }

    /// Whether recovery has given exactly this state.
    pub fn is_recovered_as(&self, node: &mut Recovered<SimDisk>) -> bool {
        if !self.is_loaded_by(node) {
            return false;
        }
        let base = node.journal.base();
        let txids = (base.index + 1).through(self.applied()).map(|index| self.at(index).last);
        let mut term_starts: Vec<Txid> = txids.collect();
        term_starts.dedup_by_key(|txid| txid.term);
        let durable = Durable {
            ballot: self.ballot,
            base,
            term_starts,
            applied: self.at(self.applied()),
            entries: self.after(self.applied()).to_vec(),
        };
        let expected = (self.snapshot > Index::ZERO).then(|| self.at(self.snapshot));
        let snapshot = node.snapshot.as_ref().map(|found| found.checkpoint.last.index);
        let snapshot = snapshot.map(|index| unpack(node.snapshots.load(index).unwrap()));
        node.durable == durable && snapshot == expected.map(|at| (at.clone(), image(&at)))
    }

    /// Whether all of the recovered log was in this one, at the same indexes.
    pub fn contains(&self, node: &mut Recovered<SimDisk>) -> bool {
        let (base, entries) = (node.journal.base(), load_all(&mut node.journal, 200));
        (self.floor.last.index..=self.last().index).contains(&base.index)
            && self.at(base.index).last == base
            && self.after(base.index).starts_with(&entries)
    }
}

fn image(checkpoint: &Checkpoint) -> Bytes {
    format!("the state at {}", checkpoint.last).repeat(4).into()
}
