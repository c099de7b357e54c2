//! Catching up without the sequencer's entries: from a snapshot, or from a peer in a pre-election.

use alloc::{sync::Arc, vec::Vec};

use super::node::{Node, Step};
use super::pre_election::Contact;
use super::repair::NO_ROUND;
use super::{
    Checkpoint, Effect, Entry, Index, Log, LogSlice, Message, NodeId, NodeSet, Role, Term, Txid,
};

impl Node {
    /// The snapshot is committed, so a log that does not hold its last entry has nothing after
    /// that which could ever commit.
    pub(super) fn on_fetched(&mut self, step: &mut Step, snapshot: Checkpoint) {
        let last = snapshot.last;
        if self.contradicts(last) {
            return self.freeze(step, None, last);
        }
        if self.role() != Role::Follower || last.index <= self.commit || self.log.holds(last) {
            return;
        }
        self.move_to_term(step, last.term);
        self.log = Log::new(last, Vec::new(), snapshot.clone());
        self.leave_roster();
        self.acks.clear();
        self.flushing.restart_after(last);
        self.flushing.drop_acks();
        self.commit = last.index;
        self.matched = Index::ZERO;
        self.forget_loss_once_repaired();
        step.emit(Effect::Restore(snapshot));
    }

    /// Gives up its endorsement in `round`: a log that grew after it might refuse its candidate.
    pub(super) fn catch_up_from(&mut self, step: &mut Step, round: Term, peer: NodeId) {
        self.move_to_term(step, round);
        if let Contact::Round(round) = &mut self.contact {
            round.catching_up = true;
        }
        self.send_after_flush(NodeSet::of(peer), Message::Fetch { round, after: self.commit });
    }

    /// The round that a `Fetch` must name to be answered.
    fn serving_round(&self) -> Option<Term> {
        self.round().or(self.needs_repair_from_peers().then_some(NO_ROUND))
    }

    pub(super) fn on_fetch(&mut self, step: &mut Step, from: NodeId, round: Term, after: Index) {
        // Damage may have taken the roster that would tell it to ask this peer, which has more.
        if self.needs_repair_from_peers() && round == NO_ROUND && after > self.log.last().index {
            self.send_after_flush(NodeSet::of(from), Message::Fetch { round, after: self.commit });
        }
        if self.serving_round() != Some(round) || after >= self.log.last().index {
            return;
        }
        let base = self.log.base().index;
        if after < base {
            self.send_copy(step, from, base, Arc::new([]));
        } else if self.is_cached_after(after) {
            let entries = self.log.batch(after + 1, step.settings.limits.batch);
            self.send_copy(step, from, after, entries);
        } else {
            self.load_after(step, from, after, step.settings.limits.batch);
        }
    }

    pub(super) fn send_copy(
        &self,
        step: &mut Step,
        to: NodeId,
        after: Index,
        entries: Arc<[Entry]>,
    ) {
        if let Some(round) = self.serving_round()
            && let Some(slice) = self.slice(after, entries)
        {
            step.send(NodeSet::of(to), Message::Copy { round, last: self.log.last(), slice });
        }
    }

    /// The peer's log is a prefix of that of the sequencer of `last.term`, and ends after this
    /// one. So an entry that it cuts is of an earlier term, and that sequencer was elected without
    /// it: no term up to `last.term` commits it. A later term may have, but not by an `Ack` from
    /// this node, which would have given its log an entry of that term.
    pub(super) fn on_copy(
        &mut self,
        step: &mut Step,
        from: NodeId,
        round: Term,
        last: Txid,
        slice: &LogSlice,
    ) {
        let is_awaited = self.current_round().is_some_and(|round| round.catching_up)
            && (self.round(), self.term(), self.role()) == (Some(round), round, Role::Follower);
        if !is_awaited || last <= self.log.last() || last.term > round {
            return;
        }
        let Some(after) = self.accept(step, slice) else {
            return step.emit(Effect::FetchSnapshot(from));
        };
        self.commit = self.commit.max(slice.commit.min(after));
        if after < last.index {
            self.send_after_flush(NodeSet::of(from), Message::Fetch { round, after });
            // The next round would start again from the commit index, and get no further.
            self.await_sequencer(step);
        }
    }
}
