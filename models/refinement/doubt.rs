//! The actions `forget`, `recall` and `repair`.

use std::collections::BTreeSet;

use super::{Refinement, Step, check, guards};
use crate::protocol::{
    Effect, Envelope, Event, Incarnation, Input, Message, NodeId, NodeSet, Term, Txid,
};

/// The answers that have arrived since the node was last put in doubt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inquiry {
    nonce: u64,
    answers: BTreeSet<Answer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Answer {
    from: (NodeId, Incarnation),
    /// The term for which it testified, unless it only said where it stands.
    term: Option<Term>,
    last: Txid,
    voters: NodeSet,
}

impl Refinement {
    pub(super) fn follow_doubt(&mut self, step: &mut Step) {
        let has_begun = step.effects.contains(&Effect::Report(Event::DoubtBegan));
        if let Input::Doubt { nonce } | Input::Reminded { nonce, .. } = *step.input
            && (has_begun || matches!(step.input, Input::Doubt { .. }) && !step.node.is_frozen())
        {
            self.keep_own_ack(step);
            self.inquiry = Some(Inquiry { nonce, answers: BTreeSet::new() });
            self.ballot.lost = Some(Txid::UNKNOWN);
        }
        if let Some(&Envelope { from, incarnation, ref message }) = step.mail()
            && let Message::Testify { nonce, term, granted, last, voters, sure } = *message
            && let Some(inquiry) = self.inquiry.as_mut().filter(|it| it.nonce == nonce)
        {
            let term = (granted && sure).then_some(term);
            inquiry.answers.insert(Answer { from: (from, incarnation), term, last, voters });
        }
        for effect in step.effects {
            if let &Effect::Report(Event::DoubtEnded { term, last, on_trust }) = effect {
                // Without one, the run was joined in the middle of it.
                if let Some(inquiry) = self.inquiry.take() {
                    self.check_recall(step, &inquiry, (term, last), on_trust);
                }
                let has_spent = (self.ballot.term, self.ballot.vote.is_some()) >= (term, true);
                step.expect(has_spent, "leaves doubt with its vote to give");
                self.ballot.lost = Some(last);
            }
        }
        let lost = step.node.ballot().lost;
        if lost < self.ballot.lost {
            let l = self.values(step.settings);
            let me = l.stored(self.ballot, self.log.last());
            step.check("takes its log for whole", &guards::repair(&l, &me));
        }
        self.ballot.lost = lost;
    }

    fn check_recall(
        &self,
        step: &mut Step,
        inquiry: &Inquiry,
        (term, claim): (Term, Txid),
        on_trust: bool,
    ) {
        let id = step.node.id();
        let answers = inquiry.answers.iter().filter(|it| self.is_who_is_meant(it.from));
        if on_trust {
            // The proof does not cover this. All that can be asked is that nobody was left out.
            let own = (self.log.last(), self.roster.voters);
            let mut shown = answers.clone().map(|it| (it.last, it.voters)).chain([own]);
            let is_covered = |node| answers.clone().any(|it| it.from.0 == node && it.last <= claim);
            let heard_all = shown.any(|(last, voters)| {
                last == claim && own.0 <= claim && voters.without(id).iter().all(is_covered)
            });
            return step.expect(heard_all, "leaves doubt on trust without every voter's log");
        }
        let witnesses = answers.filter(|it| it.term == Some(term) && it.from.0 != id);
        let best = witnesses.clone().find(|it| it.last == claim);
        let (l, voters) =
            (self.values(step.settings), best.map_or(self.roster.voters, |it| it.voters));
        let recall = |witnesses: Vec<&Answer>| {
            let log_of =
                |node| witnesses.iter().rfind(|it| it.from.0 == node).map_or(claim, |it| it.last);
            let testimony = (witnesses.iter().map(|it| it.from.0).collect(), log_of);
            let guards = guards::recall(&l, (term, claim, voters), testimony, self.disk.promised());
            check("leaves doubt", &guards)
        };
        // It need not use every answer.
        let verdict = recall(witnesses.clone().filter(|it| it.last <= claim).collect());
        step.verdict = step.verdict.and(verdict.or_else(|_| recall(witnesses.collect())));
        step.expect(best.is_some(), "leaves doubt with a log that nobody testified to");
    }
}
