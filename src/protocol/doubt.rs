//! A node that may have forgotten a promise, and the inquiry by which it learns what it can have
//! promised. Protects `single-leader` and `committed-stays` when a disk goes back in time.

use alloc::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::node::{Node, RoleState, Step};
use super::pre_election::Contact;
use super::{
    Event, Incarnation, Index, Message, NodeId, NodeSet, Role, StepDown, Term, Timer, Txid,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Inquiry {
    /// Tells its answers from those to an inquiry that the node has forgotten.
    nonce: u64,
    /// The term that phase two asks for. It is 0 in phase one.
    term: Term,
    /// How often phase two has begun.
    attempts: u32,
    /// In phase two, only those that granted the term.
    answers: BTreeMap<NodeId, Answer>,
}

/// What a `Testify` said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) incarnation: Incarnation,
    pub(super) term: Term,
    pub(super) last: Txid,
    pub(super) voters: NodeSet,
    pub(super) sure: bool,
}

type Answers = BTreeMap<NodeId, Answer>;

/// The highest log among the sure answers, if those would have been enough votes to elect it.
fn electable(answers: &Answers) -> Option<Txid> {
    let sure = answers.iter().filter(|(_, answer)| answer.sure);
    let (_, highest) = sure.clone().max_by_key(|(_, answer)| answer.last)?;
    let nodes: NodeSet = sure.map(|(&node, _)| node).collect();
    nodes.is_majority_of(highest.voters).then_some(highest.last)
}

impl Node {
    /// Whether it may have forgotten a term, a vote or entries, and so promises nothing.
    pub fn is_in_doubt(&self) -> bool {
        self.ballot.lost == Some(Txid::UNKNOWN)
    }

    /// In doubt: the voters whose answer it lacks. It may not need them all.
    pub fn awaited_in_doubt(&self) -> NodeSet {
        if !self.is_in_doubt() {
            return NodeSet::EMPTY;
        }
        let answers = self.answers();
        let answered = answers.keys().copied().collect();
        self.highest_shown(&answers).1.without(self.id).minus(answered)
    }

    /// A term that `peer` has had on its disk, and how far it acknowledged in that term: what to
    /// give it in [`super::Input::Reminded`].
    pub fn recollection_of(&self, peer: NodeId) -> Option<(Term, Index)> {
        let acknowledged = self.acks.get(&peer).map(|&index| (self.term(), index));
        // Only a `Vote` or an `Ack` of a roster's own term gets a node into its `in_sync`.
        let was_in_sync = self.roster().in_sync.contains(peer);
        acknowledged.or(was_in_sync.then(|| (self.log.last().term, Index::ZERO)))
    }

    pub(super) fn on_reminded(&mut self, step: &mut Step, term: Term, acked: Index, nonce: u64) {
        let reached = self.log.last().index.max(self.ballot.lost.unwrap_or_default().index);
        if !self.is_in_doubt() && (self.term(), reached) < (term, acked) {
            self.on_doubt(step, nonce);
        }
    }

    pub(super) fn on_doubt(&mut self, step: &mut Step, nonce: u64) {
        if self.inquiry().is_none() {
            step.report(Event::DoubtBegan);
        }
        self.withdraw(step, StepDown::Doubt);
        self.ballot.lost = Some(Txid::UNKNOWN);
        let answers = Answers::new();
        self.role_state =
            RoleState::Doubting(Inquiry { nonce, term: Term::ZERO, attempts: 0, answers });
        self.inquire(step, Term::ZERO);
        self.weigh_answers(step, self.roster().everyone());
    }

    fn inquiry(&self) -> Option<&Inquiry> {
        if let RoleState::Doubting(inquiry) = &self.role_state { Some(inquiry) } else { None }
    }

    /// Begins the phase that asks for `term`, or repeats phase one.
    fn inquire(&mut self, step: &mut Step, term: Term) {
        let RoleState::Doubting(inquiry) = &mut self.role_state else { return };
        if core::mem::replace(&mut inquiry.term, term) != term {
            inquiry.answers.clear();
        }
        let inquire = Message::Inquire { nonce: inquiry.nonce, term };
        if term == Term::ZERO {
            step.set_timer(Timer::Inquiry, step.settings.timeout / 2);
        } else {
            inquiry.attempts = inquiry.attempts.saturating_add(1);
            self.await_grants(step);
        }
        self.send_after_flush(self.roster().everyone().without(self.id), inquire);
    }

    /// Each attempt costs a working cluster an election, so the wait doubles. But one that has no
    /// sequencer may need this very node, and is kept no longer than the slowest election takes.
    /// Call it again when a sequencer is found or lost.
    pub(super) fn await_grants(&self, step: &mut Step) {
        let Some(inquiry) = self.inquiry().filter(|it| it.term != Term::ZERO) else { return };
        let most = if self.contact == Contact::Heard { 32 } else { 3 };
        let timeout = step.settings.timeout;
        // Keeps two nodes in doubt from splitting the grants every time.
        let offset = timeout / 16 * u32::from(self.id.number());
        let timeouts = 2_u32.saturating_pow(inquiry.attempts).min(most);
        step.set_timer(Timer::Inquiry, timeout * timeouts + offset);
    }

    pub(super) fn on_inquiry_timer(&mut self, step: &mut Step) {
        match self.inquiry().map(|inquiry| inquiry.term) {
            Some(Term::ZERO) => {
                self.weigh_answers(step, NodeSet::EMPTY);
                if self.inquiry().is_some_and(|inquiry| inquiry.term == Term::ZERO) {
                    self.inquire(step, Term::ZERO);
                }
            }
            Some(_) => self.inquire(step, Term::ZERO),
            None => {}
        }
    }

    /// A grant is a vote for nobody: like one, it ends this node's `Ack`s in every earlier term.
    pub(super) fn on_inquire(&mut self, step: &mut Step, from: NodeId, nonce: u64, term: Term) {
        let sure = self.ballot.lost.is_none();
        // A damaged log may have lost the roster that admitted the sender, and grants nothing.
        if self.is_impostor() || (sure && self.roster().member(from).is_none()) {
            return;
        }
        let granted = sure && self.term() < term;
        if granted {
            self.spend_vote(step, term);
        }
        let lost = self.ballot.lost.filter(|_| !self.is_in_doubt());
        let (last, voters) = (lost.unwrap_or(self.log.last()), self.roster().voters);
        let answer = Message::Testify { nonce, term: self.term(), granted, last, voters, sure };
        // A refusal must not displace the grant that a duplicate of this message got.
        if granted || term == Term::ZERO {
            self.send_after_flush(NodeSet::of(from), answer);
        }
    }

    pub(super) fn on_testify(
        &mut self,
        step: &mut Step,
        from: NodeId,
        nonce: u64,
        granted: bool,
        answer: Answer,
    ) {
        let RoleState::Doubting(inquiry) = &mut self.role_state else { return };
        let fits_phase = inquiry.term == Term::ZERO || (granted && answer.term == inquiry.term);
        if nonce == inquiry.nonce && fits_phase {
            inquiry.answers.insert(from, answer);
            self.weigh_answers(step, self.roster().everyone());
        }
    }

    /// Those that count by the latest roster, which may have changed since they came.
    fn answers(&self) -> Answers {
        let roster = self.roster();
        let mut answers = self.inquiry().map(|it| it.answers.clone()).unwrap_or_default();
        answers.retain(|&node, answer| {
            roster.member(node).is_some() && !roster.is_impostor(node, answer.incarnation)
        });
        answers
    }

    /// The highest log that anyone shows, this node included, and its voters. A damaged node knows
    /// only the voters of what it has left, so those of the highest whole log are added.
    fn highest_shown(&self, answers: &Answers) -> (Txid, NodeSet) {
        let own = (self.log.last(), self.roster().voters);
        let highest = |only_sure: bool| {
            let shown = answers.values().filter(|answer| answer.sure || !only_sure);
            shown.map(|answer| (answer.last, answer.voters)).fold(own, Ord::max)
        };
        let ((last, voters), (_, of_whole)) = (highest(false), highest(true));
        (last, voters.union(of_whole))
    }

    /// It takes nothing on trust before the voters and `also_awaited` have answered. Members that
    /// are no voters get until the timer, since an old roster may not show their promotion.
    fn weigh_answers(&mut self, step: &mut Step, also_awaited: NodeSet) {
        let Some(asked) = self.inquiry().map(|inquiry| inquiry.term) else { return };
        let answers = self.answers();
        let terms = answers.values().map(|answer| answer.term.max(answer.last.term));
        let highest_term = terms.fold(self.term(), Ord::max);
        match (asked, electable(&answers)) {
            (Term::ZERO, Some(_)) => self.inquire(step, highest_term + 1),
            (Term::ZERO, None) => {
                let (last, voters) = self.highest_shown(&answers);
                let answered: NodeSet = answers.keys().copied().collect();
                if answered.with(self.id).includes(voters.union(also_awaited)) {
                    self.end_doubt(step, highest_term, last, true);
                }
            }
            (term, Some(last)) => {
                self.end_doubt(step, term, last, false);
                self.reelect_sequencer(term);
            }
            (_, None) => {}
        }
    }

    fn end_doubt(&mut self, step: &mut Step, term: Term, last: Txid, on_trust: bool) {
        self.role_state = RoleState::Follower;
        self.spend_vote(step, term);
        self.ballot.lost = Some(last);
        self.forget_loss_once_repaired();
        step.report(Event::DoubtEnded { term, last, on_trust });
    }

    /// Phase two deposed it. Telling it that the inquiry is over spares the cluster a timeout.
    fn reelect_sequencer(&mut self, term: Term) {
        if let (Contact::Heard, Some((_, to))) = (&self.contact, self.last_sequencer) {
            self.send_after_flush(NodeSet::of(to), Message::Handover { term, to });
        }
    }

    /// It asks everyone to endorse it again only if nobody can be ahead of it: it led the term just
    /// before the inquiry's, and has not restarted since.
    pub(super) fn resume_after_inquiry(&self, step: &mut Step, term: Term) {
        let has_led = self.last_sequencer.is_some_and(|(led, it)| (led + 1, it) == (term, self.id));
        if has_led && self.role() == Role::Follower && self.ballot.vote == Some(self.id) {
            let others = self.roster().everyone().without(self.id);
            step.send(others, Message::Handover { term, to: self.id });
        }
    }

    /// After this it votes for nobody in `term`, or in any earlier one.
    fn spend_vote(&mut self, step: &mut Step, term: Term) {
        self.move_to_term(step, term);
        if self.term() == term {
            self.ballot.vote.get_or_insert(self.id);
        }
    }
}
