//! The actions `advance`, `stand`, `vote`, `win` and `testify`.

use super::disk::Promise;
use super::{ProofRole, Refinement, Step, guards};
use crate::protocol::{Ballot, Effect, Envelope, Event, Index, Input, Message, NodeSet, Role};

impl Refinement {
    pub(super) fn follow_ballot(&mut self, step: &mut Step) {
        let (old, new) = (self.ballot, Ballot { lost: self.ballot.lost, ..step.node.ballot() });
        if new.term != old.term {
            (self.role, self.matched) = (ProofRole::None, Index::ZERO);
            self.acks.clear();
        }
        let stands = step.node.role() == Role::Candidate && self.role == ProofRole::None;
        if new == old && !stands {
            return;
        }
        self.ballot = new;
        let (l, last) = (self.values(step.settings), self.log.last());
        let moved = Ballot { vote: old.vote.filter(|_| new.term == old.term), ..new };
        let [before, moved, after] = [old, moved, new].map(|ballot| l.stored(ballot, last));
        step.check("changes its ballot", &guards::advance(&l, &before, &after));
        // A flush can release two of its messages to itself, so that it stands and moves on unseen.
        let may_have_stood = *step.input == Input::Flushed
            && new.term > old.term
            && guards::stand(&l, &before).iter().all(|&(_, is_met)| is_met);
        let is_own = new.vote == Some(step.node.id());
        if stands {
            step.check("stands", &guards::stand(&l, &moved));
            step.expect(is_own, "stands without its own vote");
            self.disk.promise(Promise::Stood(new.term, last));
            self.role = ProofRole::Candidate(NodeSet::EMPTY);
        } else if let Some(&Envelope { from, message: Message::RequestVote { term, txid }, .. }) =
            step.mail()
            && new.vote == Some(from)
        {
            step.check("votes", &guards::vote(&l, &moved, (from, term, txid)));
            self.disk.promise(Promise::Voted(new.term, from));
        } else if let Some(&Message::Inquire { term, .. }) = step.message() {
            step.check("testifies", &guards::testify(&l, &before, term));
            step.expect(is_own && new.term == term, "testifies with its vote to give");
            self.disk.promise(Promise::Testified(term, last, self.roster.voters));
        } else {
            step.expect(is_own || new.vote.is_none(), "votes for a node that has not asked");
        }
        if may_have_stood {
            self.disk.promise(Promise::Stood(old.term, last));
        }
    }

    pub(super) fn count_votes(&mut self, step: &mut Step) {
        if let Some(mail @ Envelope { message: Message::Vote { .. }, .. }) = step.mail()
            && let ProofRole::Candidate(votes) = self.role
            && self.counts(mail)
        {
            self.role = ProofRole::Candidate(votes.with(mail.from));
        }
        let is_win = |effect: &Effect| matches!(effect, Effect::Report(Event::Elected { .. }));
        if !step.effects.iter().any(is_win) {
            return;
        }
        let (id, voters) = (step.node.id(), self.roster.voters);
        let has_stood = self.disk.shows(Promise::Voted(self.ballot.term, id));
        let (stands, votes) = match self.role {
            ProofRole::Candidate(votes) => (has_stood, votes.with(id)),
            ProofRole::None | ProofRole::Sequencer => (false, NodeSet::EMPTY),
        };
        step.check("wins", &guards::win(&self.values(step.settings), stands, votes, voters));
        // Until a roster names their data folders, only all of them together are the founders.
        let unnamed = self.roster.those(|member| member.incarnation.is_none());
        step.expect(votes.includes(unnamed.intersection(voters)), "wins without every founder");
        self.role = ProofRole::Sequencer;
    }

    pub(super) fn check_promises(&self, step: &mut Step) {
        for (to, message) in step.sent() {
            let is_flushed = |promise| self.disk.shows(promise) || step.released.contains(&promise);
            match *message {
                Message::RequestVote { term, txid } => {
                    let has_stood = is_flushed(Promise::Stood(term, txid));
                    step.expect(has_stood, "asks for votes with no such candidacy on its disk");
                }
                Message::Vote { term, .. } => {
                    let has_voted = to.iter().all(|to| is_flushed(Promise::Voted(term, to)));
                    step.expect(has_voted, "sends a vote that is not on its disk");
                }
                Message::Testify { term, granted: true, last, voters, .. } => {
                    let has_testified = is_flushed(Promise::Testified(term, last, voters));
                    step.expect(has_testified, "sends testimony that is not on its disk");
                }
                Message::LogEnd { last, .. } => {
                    let is_whole = self.ballot.lost.is_none() && last == self.log.last();
                    step.expect(is_whole, "tells a reader of less than it may have acknowledged");
                }
                _ => {}
            }
        }
    }
}
