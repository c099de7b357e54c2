//! The actions `ack`, `commit` and `learn`.

use super::guards::{self, Guard};
use super::logs::{end_of, later_rosters};
use super::values::Txids;
use super::{Refinement, Step};
use crate::protocol::{Envelope, Index, Input, Log, Message, NodeSet, Term, Txid};

impl Refinement {
    pub(super) fn follow_commit(&mut self, step: &mut Step) {
        if let Some(mail @ &Envelope { message: Message::Ack { index, .. }, .. }) = step.mail()
            && self.counts(mail)
            && self.acks.get(&mail.from).copied().unwrap_or_default() < index
        {
            self.acks.insert(mail.from, index);
        }
        let (log, commit) = (step.node.log(), step.node.commit());
        let mut announced = match step.message() {
            Some(&Message::Commit { term, index }) if term == self.ballot.term => index,
            _ => Index::ZERO,
        };
        step.expect(log.applied() <= commit, "applies what it does not know to have committed");
        step.expect(commit <= log.last().index, "takes more as committed than it holds");
        if commit > self.log.commit() {
            let entry = self.log.at(commit);
            if let Some((told, matched)) = self.told(step) {
                let l = self.values(step.settings);
                let told = Txid { index: told, ..entry };
                step.check("learns of a commit", &guards::learn(&l, entry, told, matched));
            } else {
                self.check_commit_rule(step, entry);
                announced = commit;
            }
            self.log = Txids::of(log, commit);
        }
        for (_, message) in step.sent() {
            if let &Message::Commit { term, index } = message {
                let is_true = term == self.ballot.term && index <= announced;
                step.expect(is_true, "announces a commit that it neither made nor was told of");
            }
        }
    }

    /// How far the input says that some log is committed, and how far this log matches that one.
    fn told(&self, step: &Step) -> Option<(Index, Txid)> {
        let by_sequencer = |term, index| {
            (if term == self.ballot.term { index } else { Index::ZERO }, self.log.at(self.matched))
        };
        match (step.input, step.message()) {
            (Input::Fetched(snapshot), _) => Some((snapshot.last.index, snapshot.last)),
            (_, Some(Message::Copy { slice, .. })) => Some((slice.commit, end_of(slice))),
            (_, Some(Message::Sync { term, slice })) => Some(by_sequencer(*term, slice.commit)),
            (_, Some(Message::Commit { term, index })) => Some(by_sequencer(*term, *index)),
            _ => None,
        }
    }

    fn check_commit_rule(&self, step: &mut Step, entry: Txid) {
        let (settings, node, term) = (step.settings, step.node, self.ballot.term);
        let has_acked = |id| {
            self.acks.get(&id).is_some_and(|&index| index >= entry.index)
                || id == node.id() && self.may_ack_itself(step, entry.index)
        };
        let rule = (term, entry, in_sync_at(node.log(), entry.index));
        let guards = guards::commit(&self.values(settings), rule, has_acked);
        step.check("commits", &guards);
    }

    /// A node's `Ack` to itself is never sent, so it counts whenever it could be.
    fn may_ack_itself(&self, step: &Step, index: Index) -> bool {
        let guards = self.ack_guards(step, self.ballot.term, index);
        !step.node.is_impostor() && guards.iter().all(|&(_, is_met)| is_met)
    }

    /// What it has acknowledged to itself stays acknowledged when it can acknowledge no more.
    pub(super) fn keep_own_ack(&mut self, step: &Step) {
        let index = self.matched.min(self.disk.flushed().shared);
        if self.may_ack_itself(step, index) {
            self.acks.insert(step.node.id(), index);
        }
    }

    pub(super) fn check_acks_sent(&self, step: &mut Step) {
        for (_, message) in step.sent() {
            if let &Message::Ack { term, index, .. } = message {
                let guards = self.ack_guards(step, term, index);
                step.check("acknowledges", &guards);
            }
        }
    }

    /// An `Ack` names an index, and means the entry that the sequencer of `term` has there.
    fn ack_guards(&self, step: &Step, term: Term, index: Index) -> [(Guard, bool); 4] {
        let (l, disk) = (self.values(step.settings), self.disk.flushed());
        // Nothing is asked of the txids that lie before the commit index.
        let at = |index| match self.log.at(index) {
            known if known.index == index => known,
            _ => Txid { term: Term::ZERO, index },
        };
        let is_matched = index == Index::ZERO || term == self.ballot.term && index <= self.matched;
        let entry = if is_matched { at(index) } else { Txid::UNKNOWN };
        guards::ack(&l, &l.stored(disk.ballot, at(disk.shared)), term, entry)
    }
}

fn in_sync_at(log: &Log, index: Index) -> NodeSet {
    if index >= log.roster_start() {
        return log.roster().in_sync;
    }
    let in_force = later_rosters(log).take_while(|&(start, _)| start <= index).last();
    in_force.map_or_else(|| log.checkpoint().roster.in_sync, |(_, roster)| roster.in_sync)
}
