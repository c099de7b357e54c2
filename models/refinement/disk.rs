//! What is on a node's disk. An action of the proof happens when the flush that covers it ends, so
//! no message may tell of it before.

use crate::protocol::{Ballot, Index, NodeId, NodeSet, Term, Txid};

/// What the disk holds after some flush.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub ballot: Ballot,
    pub last: Txid,
    /// How much of the log in memory it has.
    pub shared: Index,
}

/// An action that a message may tell of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Promise {
    Stood(Term, Txid),
    Voted(Term, NodeId),
    /// With its log, and the voters there.
    Testified(Term, Txid, NodeSet),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    flushed: Image,
    writing: Option<(Image, Vec<Promise>)>,
    unwritten: Vec<Promise>,
    /// The latest term in which it may have voted, or acknowledged an entry of that term.
    promised: Term,
}

impl Image {
    fn vote(&self) -> Option<Promise> {
        self.ballot.vote.map(|vote| Promise::Voted(self.ballot.term, vote))
    }

    fn promised(&self) -> Term {
        match self.ballot {
            Ballot { lost: Some(Txid::UNKNOWN), .. } => Term::ZERO,
            Ballot { vote: Some(_), term, .. } => term,
            Ballot { vote: None, .. } => self.last.term,
        }
    }
}

impl Disk {
    /// `earlier` is what it held before a restart.
    pub fn new(ballot: Ballot, last: Txid, earlier: Option<&Self>) -> Self {
        let flushed = Image { ballot, last, shared: last.index };
        let promised = earlier.map_or(Term::ZERO, Self::promised).max(flushed.promised());
        Self { flushed, writing: None, unwritten: Vec::new(), promised }
    }

    pub fn flushed(&self) -> Image {
        self.flushed
    }

    /// What it holds once the outstanding flush ends.
    pub fn newest(&self) -> Image {
        self.writing.as_ref().map_or(self.flushed, |(image, _)| *image)
    }

    pub fn promised(&self) -> Term {
        self.promised
    }

    pub fn promise(&mut self, promise: Promise) {
        self.unwritten.push(promise);
    }

    /// The log in memory has changed after `kept`.
    pub fn cut_after(&mut self, kept: Index) {
        for image in
            [&mut self.flushed].into_iter().chain(self.writing.as_mut().map(|it| &mut it.0))
        {
            image.shared = image.shared.min(kept);
        }
    }

    pub fn begin_flush(&mut self, ballot: Ballot, last: Txid) {
        let image = Image { ballot, last, shared: last.index };
        self.writing = Some((image, std::mem::take(&mut self.unwritten)));
    }

    /// Gives the promises that may be told of now, though the new ballot no longer shows them.
    pub fn end_flush(&mut self) -> Vec<Promise> {
        let Some((image, mut promises)) = self.writing.take() else { return Vec::new() };
        promises.extend(self.flushed.vote());
        self.promised = self.promised.max(image.promised());
        self.flushed = image;
        promises
    }

    pub fn shows(&self, promise: Promise) -> bool {
        self.flushed.vote() == Some(promise)
    }
}
