//! What a node of a recording has flushed, which is what it keeps when it goes down.

use super::Happening;
use crate::models::{EntryView, Narrator, NodeView};
use crate::protocol::{Ballot, Effect, Entry, Index, Input, Node, Write};

#[derive(Default)]
pub struct Stored {
    ballot: Ballot,
    last: Index,
    /// The last few entries, up to `last`.
    entries: Vec<Entry>,
    commit: Index,
    writing: Option<Write>,
}

impl Stored {
    /// `node` is as the happening left it. At most `kept` entries are remembered.
    pub fn follow(&mut self, what: &Happening, node: &Node, effects: &[Effect], kept: usize) {
        match what {
            Happening::Start(_, disk, _) => {
                let last = disk.applied.last.index + disk.entries.len() as u64;
                let entries = disk.entries.clone();
                *self = Self { ballot: disk.ballot, last, entries, ..Self::default() };
            }
            Happening::Resume(..) => {
                let (first, last) = (node.log().first_cached(), node.flushed());
                let flushed = first.through(last).zip(node.log().entries_from(first));
                let entries = flushed.map(|(_, entry)| entry.clone()).collect();
                *self = Self { ballot: node.ballot(), last, entries, ..Self::default() };
            }
            Happening::Input(Input::Flushed) => self.end_flush(),
            _ => {}
        }
        self.entries.drain(..self.entries.len().saturating_sub(kept));
        self.commit = node.commit();
        for effect in effects {
            if let Effect::Flush(write) = effect {
                self.writing = Some(write.clone());
            }
        }
    }

    fn end_flush(&mut self) {
        let Some(Write { ballot, restart_after, first, entries }) = self.writing.take() else {
            return;
        };
        match (self.last + 1).0.checked_sub(first.0).filter(|_| restart_after.is_none()) {
            Some(cut) => self.entries.truncate(self.entries.len().saturating_sub(cut as usize)),
            None => self.entries.clear(),
        }
        (self.ballot, self.last) = (ballot, first + entries.len() as u64 - 1);
        self.entries.extend(entries.iter().cloned());
    }

    pub fn view(&self, narrator: Narrator, name: String) -> NodeView {
        let indexes = (self.last + 1 - self.entries.len() as u64).onward();
        let entry = |(index, entry)| -> EntryView { narrator.entry(index, entry) };
        let unknown =
            self.writing.as_ref().map(|_| ("disk", "its last flush may have ended".into()));
        NodeView {
            name,
            role: "down",
            processor: false,
            term: self.ballot.term,
            vote: self.ballot.vote.map(|id| narrator.name(id)),
            log: indexes.zip(&self.entries).map(entry).collect(),
            flushed: self.last,
            commit: self.commit.min(self.last),
            notes: Vec::from_iter(unknown),
        }
    }
}
