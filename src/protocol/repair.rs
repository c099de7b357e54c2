//! How a node whose log was cut short gets it back from any peer, when there is no sequencer.

use serde::{Deserialize, Serialize};

use super::node::{Node, Step};
use super::pre_election::Contact;
use super::{
    Ballot, Credential, Effect, Index, LogSlice, Message, NodeId, NodeSet, Term, Timer, Txid,
};

/// Stands for the round in a `Fetch` from a peer that is itself damaged, and so is in none.
pub(super) const NO_ROUND: Term = Term::ZERO;

/// A copy that is under way.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Repair {
    peer: NodeId,
    /// Where the peer's log ends.
    last: Txid,
    /// The two logs are known to match up to here.
    after: Index,
}

impl Ballot {
    /// The ballot of a node whose log reached `highest`, and which damage has cut back to `last`.
    ///
    /// It may have acknowledged all that it held, so it must not vote with less. Protects
    /// `committed-stays`.
    #[must_use]
    pub fn after_damage(self, highest: Txid, last: Txid) -> Self {
        let lost = self.lost.max(Some(highest)).filter(|&lost| lost > last);
        // A fetched snapshot may be of a term that was never flushed, and so never voted in.
        let vote = self.vote.filter(|_| self.term >= last.term);
        Self { term: self.term.max(last.term), vote, lost }
    }
}

impl Node {
    pub(super) fn needs_repair_from_peers(&self) -> bool {
        self.ballot.lost.is_some() && self.contact != Contact::Heard
    }

    fn repair(&self) -> Option<&Repair> {
        match &self.contact {
            Contact::Repairing(repair) => Some(repair),
            Contact::Heard | Contact::Waiting | Contact::Round(_) => None,
        }
    }

    /// Whether a log that ends at `last` is ahead of this one, and of any that it is copying.
    fn is_better_source(&self, last: Txid) -> bool {
        last > self.log.last() && self.repair().is_none_or(|repair| last > repair.last)
    }

    /// Damaged peers send no credentials, so they are asked outright, once every T.
    pub(super) fn seek_repair(&mut self, step: &mut Step) {
        if core::mem::replace(&mut self.contact, Contact::Waiting) == Contact::Heard {
            self.await_grants(step);
        }
        step.set_timer(Timer::NoSequencer, step.settings.timeout);
        let fetch = Message::Fetch { round: NO_ROUND, after: self.commit };
        self.send_after_flush(self.roster().everyone().without(self.id), fetch);
    }

    /// A credential shows where its sender's log ends, and in which round it answers a `Fetch`.
    pub(super) fn repair_on_credential(&mut self, from: NodeId, credential: Credential) {
        let after = match self.repair() {
            Some(repair) if repair.peer == from => repair.after,
            _ if self.is_better_source(credential.txid) => self.commit,
            _ => return,
        };
        self.send_after_flush(NodeSet::of(from), Message::Fetch { round: credential.round, after });
    }

    /// Safe for the same reason as [`Self::on_copy`]. The node stays out of elections until its log
    /// is as far as `lost`, whichever peers it takes that from.
    pub(super) fn repair_from_copy(
        &mut self,
        step: &mut Step,
        from: NodeId,
        round: Term,
        last: Txid,
        slice: &LogSlice,
    ) {
        let is_awaited = match self.repair() {
            // Heeding a repeated answer would double every later one.
            Some(repair) if repair.peer == from => slice.previous.index >= repair.after,
            _ => self.is_better_source(last),
        };
        if !is_awaited || last <= self.log.last() {
            return;
        }
        self.move_to_term(step, last.term);
        self.contact = Contact::Waiting;
        let Some(after) = self.accept(step, slice) else {
            if slice.entries.is_empty() {
                step.emit(Effect::FetchSnapshot(from));
            }
            return;
        };
        self.commit = self.commit.max(slice.commit.min(after));
        if after < last.index && self.ballot.lost.is_some() {
            self.contact = Contact::Repairing(Repair { peer: from, last, after });
            self.send_after_flush(NodeSet::of(from), Message::Fetch { round, after });
            step.set_timer(Timer::NoSequencer, step.settings.timeout);
        }
    }

    pub(super) fn forget_loss_once_repaired(&mut self) {
        self.ballot.lost.take_if(|lost| self.log.last() >= *lost);
    }
}
