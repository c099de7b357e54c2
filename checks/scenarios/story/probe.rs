//! One node taken out of its story, to be told things in an order that a story would seldom give.

use diarchy::protocol::{
    Credential, Effect, Entry, Envelope, Index, Input, Kind, LogSlice, Message, Node, Term, Time,
    Timer, Txid,
};

use super::Story;

/// Its flushes finish at once. The monitor is not watching, since the messages are made up.
#[derive(Clone)]
pub struct Probe<'a> {
    story: &'a Story,
    pub node: Node,
    /// The effects of the last input.
    pub effects: Vec<Effect>,
}

pub fn txid(term: Term, index: Index) -> Txid {
    Txid { term, index }
}

pub fn command(term: Term, word: &str) -> Entry {
    Entry { term, time: Time::ZERO, kind: Kind::Command(word.to_owned().into()) }
}

/// One command of each of these terms, after `previous`.
pub fn slice(previous: Txid, terms: &[Term], commit: Index) -> LogSlice {
    LogSlice { previous, entries: terms.iter().map(|&term| command(term, "x")).collect(), commit }
}

/// The claim of an ordinary node in the preferred site.
pub fn credential(round: Term, txid: Txid) -> Credential {
    Credential { round, txid, backed: false, standby: false, faults: 0, preferred: true }
}

impl Story {
    pub fn probe(&self, name: &str) -> Probe<'_> {
        Probe { story: self, node: self.node(name).clone(), effects: Vec::new() }
    }
}

impl Probe<'_> {
    /// Gives what the node sends in answer, and to whom.
    pub fn give(&mut self, input: Input) -> Vec<(String, Message)> {
        self.effects.clear();
        self.step(input);
        self.step(Input::BatchEnd);
        for _ in 0..10 {
            if self.node.is_flushing() {
                self.step(Input::Flushed);
                self.step(Input::BatchEnd);
            }
        }
        assert!(!self.node.is_flushing(), "endless flushing");
        let sent = self.effects.iter().filter_map(|effect| match effect {
            Effect::Send { to, message } => Some((self.story.names(*to), message.clone())),
            _ => None,
        });
        sent.collect()
    }

    /// One input alone, with no end of the batch and no flush.
    pub fn step(&mut self, input: Input) {
        self.node.step(&self.story.settings, input, &mut self.effects);
    }

    pub fn letter(&self, from: &str, message: Message) -> Input {
        let from = self.story.id(from);
        Input::Message(Envelope { from, incarnation: self.story.hosts[&from].incarnation, message })
    }

    pub fn hear(&mut self, from: &str, message: Message) -> Vec<(String, Message)> {
        self.give(self.letter(from, message))
    }

    pub fn fire(&mut self, timer: Timer) -> Vec<(String, Message)> {
        self.give(Input::Timer(timer))
    }

    /// Whether the input changes nothing and has no effect.
    pub fn ignores(&mut self, input: Input) -> bool {
        let before = self.node.clone();
        self.give(input);
        self.node == before && self.effects.is_empty()
    }

    pub fn ignores_from(&mut self, from: &str, message: Message) -> bool {
        self.ignores(self.letter(from, message))
    }

    pub fn last(&self) -> Txid {
        self.node.log().last()
    }
}
