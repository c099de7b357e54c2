//! Turns what goes in and out of one node into facts.

use super::Fact;
use crate::models::Property;
use crate::protocol::{
    Durable, Effect, Entry, Envelope, Event, Index, Input, Message, NodeId, NodeSet, Order, Term,
    Txid, Write,
};

/// What an observer of one node must remember.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Watch {
    /// The last entry of each term in the log that the node has asked its disk to hold.
    term_ends: Vec<Txid>,
    /// The term that it has asked its disk to hold.
    term: Term,
    flushing: bool,
    /// The log on its disk is shorter than it once was, through damage.
    damaged: bool,
    applied: Txid,
    promise: Option<Promise>,
}

/// An endorsement that the node has yet to follow with its vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Promise {
    term: Term,
    candidate: NodeId,
    asked: bool,
}

impl Watch {
    pub fn start(&mut self, disk: &Durable, effects: &[Effect]) -> Vec<Fact> {
        let damaged = disk.ballot.lost.is_some();
        let promise = self.promise.map(|it| Promise { asked: false, ..it });
        *self = Self {
            term_ends: vec![disk.applied.last],
            term: disk.ballot.term,
            flushing: false,
            damaged,
            applied: disk.applied.last,
            promise: promise.filter(|it| it.term == disk.ballot.term && !damaged),
        };
        let mut facts = Vec::new();
        self.append(&disk.entries, &mut facts);
        self.stored(&mut facts);
        if self.applied.index > Index::ZERO {
            facts.push(Fact::Restored(self.applied));
        }
        self.effects(effects, &mut facts);
        facts
    }

    pub fn step(&mut self, input: &Input, effects: &[Effect]) -> Vec<Fact> {
        let mut facts = Vec::new();
        match input {
            Input::Flushed => {
                self.flushing = false;
                self.stored(&mut facts);
            }
            Input::Message(envelope) => self.received(envelope),
            Input::Order(Order::Waive) => facts.push(Fact::Waived),
            _ => {}
        }
        self.effects(effects, &mut facts);
        // A vote may wait for a flush, so only a node with nothing left to do has refused.
        if *input == Input::BatchEnd
            && !self.flushing
            && let Some(promise) = self.promise.take_if(|it| it.asked)
        {
            facts.push(Fact::Refused(promise.term, promise.candidate));
        }
        facts
    }

    fn received(&mut self, envelope: &Envelope) {
        let Some(promise) = &mut self.promise else {
            return;
        };
        match envelope.message {
            Message::RequestVote { term, .. } => {
                promise.asked |= (term, envelope.from) == (promise.term, promise.candidate);
            }
            Message::Sync { term, .. } if term == promise.term => self.promise = None,
            _ => {}
        }
    }

    fn effects(&mut self, effects: &[Effect], facts: &mut Vec<Fact>) {
        let mut commits = Vec::new();
        for effect in effects {
            match effect {
                Effect::Report(Event::Elected { term, .. }) => facts.push(Fact::Elected(*term)),
                Effect::Send { message: Message::Commit { term, index }, .. } => {
                    commits.push(Fact::Announced(*term, *index))
                }
                Effect::Send { to, message } => self.sent(*to, message, facts),
                Effect::Flush(write) => self.write(write, facts),
                Effect::Apply { first, entries } => {
                    if *first != self.applied.index + 1 {
                        let (last, next) = (self.applied.index, *first);
                        facts.push(Fact::Skipped { last, next });
                    }
                    for (index, entry) in first.onward().zip(entries.iter()) {
                        self.applied = holds(self.applied.term, index, entry, facts);
                        commits.push(Fact::Applied(self.applied));
                    }
                }
                Effect::Restore(checkpoint) => {
                    self.applied = checkpoint.last;
                    facts.push(Fact::Restored(checkpoint.last));
                    facts.push(Fact::Reached(Property::SnapshotRestored));
                }
                _ => {}
            }
        }
        // The commit rule speaks of the highest index; the entries before it commit with it.
        commits.sort_by_key(|fact| match fact {
            Fact::Applied(txid) => Index::MAX - txid.index,
            _ => 0,
        });
        facts.append(&mut commits);
    }

    fn sent(&mut self, to: NodeSet, message: &Message, facts: &mut Vec<Fact>) {
        match message {
            // A slow flush can hold an endorsement until its sender has left that term.
            &Message::Endorse { round, .. } if round >= self.term => {
                self.promise =
                    to.first().map(|candidate| Promise { term: round, candidate, asked: false });
            }
            &Message::Vote { term, .. } => {
                let is_kept = |it: &mut Promise| it.term == term && to.contains(it.candidate);
                self.promise.take_if(is_kept);
            }
            &Message::RequestVote { term, .. } => facts.push(Fact::Stood(term)),
            Message::Sync { term, slice } => {
                facts.push(Fact::Led(*term));
                let mut last = slice.previous;
                for entry in slice.entries.iter() {
                    last = holds(last.term, last.index + 1, entry, facts);
                }
            }
            _ => {}
        }
    }

    fn write(&mut self, write: &Write, facts: &mut Vec<Fact>) {
        (self.flushing, self.term) = (true, write.ballot.term);
        self.promise.take_if(|it| it.term < write.ballot.term);
        if self.damaged && write.ballot.lost.is_none() {
            facts.push(Fact::Reached(Property::DamageRepaired));
        }
        self.damaged = write.ballot.lost.is_some();
        if let Some(base) = write.restart_after {
            self.term_ends = vec![base];
        }
        let kept = write.first.saturating_sub(1);
        if self.last().index > kept {
            facts.push(Fact::Reached(Property::LogCut));
            let whole = self.term_ends.partition_point(|end| end.index < kept);
            self.term_ends.truncate(whole + 1);
            self.term_ends[whole].index = kept;
        }
        self.append(&write.entries.iter().cloned().collect::<Vec<_>>(), facts);
    }

    fn append(&mut self, entries: &[Entry], facts: &mut Vec<Fact>) {
        for entry in entries {
            let last = self.last();
            self.term_ends.pop_if(|end| end.term == entry.term);
            let end = holds(last.term, last.index + 1, entry, facts);
            self.term_ends.push(end);
        }
    }

    /// Terms that end before the last applied entry were stored long ago.
    fn stored(&self, facts: &mut Vec<Fact>) {
        let ends = self.term_ends.iter().rev();
        let recent = ends.take_while(|end| end.index >= self.applied.index.max(Index(1)));
        facts.extend(recent.map(|&end| Fact::Stored(end)));
    }

    fn last(&self) -> Txid {
        self.term_ends.last().copied().unwrap_or_default()
    }
}

fn holds(previous: Term, index: Index, entry: &Entry, facts: &mut Vec<Fact>) -> Txid {
    facts.push(Fact::Holds { index, previous, entry: entry.clone() });
    Txid { term: entry.term, index }
}
