//! What a failing story prints.

use diarchy::protocol::{Kind, LogSlice, Message, NodeSet};

use super::Story;

const LINES: usize = 80;

impl Story {
    fn describe(&self, message: &Message) -> String {
        match message {
            Message::Sync { term, slice } => format!("Sync term {term} {}", self.list(slice)),
            Message::Copy { round, slice, .. } => {
                format!("Copy round {round} {}", self.list(slice))
            }
            other => format!("{other:?}"),
        }
    }

    fn list(&self, slice: &LogSlice) -> String {
        let entries = slice.entries.iter().map(|entry| match &entry.kind {
            Kind::Command(word) => String::from_utf8_lossy(word).into_owned(),
            Kind::Roster(roster) => {
                format!("in sync {} of {}", self.names(roster.in_sync), self.names(roster.voters))
            }
        });
        let entries: Vec<_> = entries.collect();
        format!("after {} commit {} {entries:?}", slice.previous, slice.commit)
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for letter in &self.transcript[self.transcript.len().saturating_sub(LINES)..] {
                let from = self.names(NodeSet::of(letter.envelope.from));
                let (to, text) = (self.names(letter.to), self.describe(&letter.envelope.message));
                eprintln!("{:>6} ms  {from} -> {to}: {text}", letter.at.as_millis());
            }
        }
    }
}
