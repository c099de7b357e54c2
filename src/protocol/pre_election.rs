//! The pre-election, which leaves at most one candidate for a term.
//!
//! Two majorities share a voter, and a voter endorses once in a round. Protects `no-split-vote`.

use alloc::{collections::BTreeMap, vec::Vec};

use serde::{Deserialize, Serialize};

use super::node::{Node, RoleState, Step};
use super::repair::Repair;
use super::{Credential, Message, NodeId, NodeSet, Role, Term, Timer, Txid};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Contact {
    /// It is the sequencer, or has heard one within T.
    Heard,
    /// It has just started or stepped down, and gives a sequencer T to make itself heard.
    Waiting,
    Round(Round),
    /// Its log is damaged, and it is copying a peer's.
    Repairing(Repair),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Round {
    /// This node's own claim, which names the round.
    own: Credential,
    /// No other window has opened since it started, or last heard or was a sequencer.
    first: bool,
    /// A quorum answered it in the previous window, whether ahead of it or not.
    reached_quorum: bool,
    window_open: bool,
    heard: BTreeMap<NodeId, Credential>,
    /// Only [`Round::choice`] reads these.
    relayed: BTreeMap<NodeId, Credential>,
    replied: NodeSet,
    /// It endorsed nobody, so that it may copy a peer's log.
    pub(super) catching_up: bool,
}

/// The endorsements of the latest round that this node was sent any for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Endorsements {
    round: Term,
    txids: BTreeMap<NodeId, Txid>,
}

impl Round {
    /// The best node heard, or heard of, that is not behind `txid`.
    fn choice(&self, txid: Txid) -> Option<(NodeId, Credential)> {
        let unheard = self.relayed.iter().filter(|(node, _)| !self.heard.contains_key(node));
        let eligible =
            self.heard.iter().chain(unheard).filter(|(_, credential)| credential.txid >= txid);
        let best = eligible.min_by_key(|&(&node, credential)| credential.rank(node));
        best.map(|(&node, &credential)| (node, credential))
    }

    /// Those who replied, and are not ahead of `txid`.
    fn backers(&self, txid: Txid) -> NodeSet {
        self.replied.iter().filter(|node| self.heard[node].txid <= txid).collect()
    }
}

impl Node {
    /// The round that the node is in.
    pub fn round(&self) -> Option<Term> {
        self.current_round().map(|round| round.own.round)
    }

    /// Whose credentials it has heard in this window, its own included.
    pub fn heard_in_round(&self) -> NodeSet {
        self.current_round().map_or(NodeSet::EMPTY, |round| round.heard.keys().copied().collect())
    }

    /// Its own credential in this window, once that has been sent.
    pub fn credential(&self) -> Option<Credential> {
        self.current_round()?.heard.get(&self.id).copied()
    }

    pub(super) fn current_round(&self) -> Option<&Round> {
        match &self.contact {
            Contact::Round(round) => Some(round),
            Contact::Heard | Contact::Waiting | Contact::Repairing(_) => None,
        }
    }

    /// The credentials that it has heard for this term's round, best first.
    pub(super) fn ranking(&self) -> Vec<(NodeId, Credential)> {
        let round = self.current_round().filter(|round| round.own.round == self.term());
        let mut ranking: Vec<_> = round.into_iter().flat_map(|round| round.heard.clone()).collect();
        ranking.sort_by_key(|(node, credential)| credential.rank(*node));
        ranking
    }

    pub(super) fn on_no_sequencer(&mut self, step: &mut Step) {
        if self.ballot.lost.is_some() {
            self.seek_repair(step);
        } else if self.role() != Role::Sequencer && self.round().is_none() {
            self.open_window(step, self.term() + 1);
        }
    }

    /// Changes nothing durable, so a node that is cut off never raises its term.
    fn open_window(&mut self, step: &mut Step, number: Term) {
        if !self.takes_part_in_elections() {
            self.contact = Contact::Waiting;
            return;
        }
        let txid = self.log.last();
        let previous = self.current_round();
        // A node that waits a second window for a far peer must not rank itself below the claim
        // that the others have just endorsed, or it would split the round, and every later one.
        let is_backed = |old: &Round| {
            (old.own.round == number && old.own.backed)
                || self.is_quorum(old.backers(txid).with(self.id))
        };
        let own = Credential {
            round: number,
            txid,
            backed: previous.is_some_and(is_backed),
            standby: self.roster().standbys().contains(self.id),
            faults: if self.aside { u32::MAX } else { self.faults },
            preferred: self.roster().preferred().contains(self.id),
        };
        let is_next_round = previous.is_some_and(|old| old.own.round < number);
        self.contact = Contact::Round(Round {
            own,
            first: previous.is_none(),
            reached_quorum: previous.is_some_and(|old| self.is_quorum(old.replied.with(self.id))),
            window_open: true,
            heard: BTreeMap::new(),
            relayed: BTreeMap::new(),
            replied: NodeSet::EMPTY,
            catching_up: false,
        });
        let everyone = self.roster().everyone();
        self.send_after_flush(everyone, Message::Credential { credential: own, reply: false });
        step.set_timer(Timer::Window, step.settings.timeout / 4);
        if is_next_round {
            self.await_candidate(step);
        }
    }

    /// Over a long link the next round begins before the last one's winner can be heard. Endorsing
    /// in it would depose every winner in turn, so a node that was asked to vote keeps its window
    /// open for T.
    pub(super) fn await_candidate(&self, step: &mut Step) {
        let is_for_a_candidate = |vote| vote != self.id || self.role() == Role::Candidate;
        let was_asked = self.role_state == RoleState::Refusing
            || self.ballot.vote.is_some_and(is_for_a_candidate);
        if self.round() == Some(self.term() + 1) && was_asked {
            step.set_timer(Timer::Window, step.settings.timeout);
        }
    }

    pub(super) fn on_credential(
        &mut self,
        step: &mut Step,
        from: NodeId,
        credential: Credential,
        reply: bool,
    ) {
        // Silence is the vote against: a node that still has a sequencer helps nobody depose it.
        if self.contact == Contact::Heard {
            return;
        }
        if self.round().is_none_or(|number| number < credential.round) {
            self.open_window(step, credential.round.max(self.term() + 1));
        }
        let Contact::Round(round) = &mut self.contact else {
            return;
        };
        let own = round.own;
        if credential.round == own.round {
            round.heard.insert(from, credential);
            if reply {
                round.replied = round.replied.with(from);
            }
        }
        if !reply && from != self.id {
            let answer = Message::Credential { credential: own, reply: true };
            self.send_after_flush(NodeSet::of(from), answer);
        }
        self.endorse_if_all_are_heard(step);
    }

    /// Its sender may be dead or out of reach, so it counts in the first window alone: the worst
    /// that it can do is to waste one round. It is never backed, which would stand in for a quorum.
    pub(super) fn on_relayed(&mut self, from: NodeId, credential: Credential) {
        let is_lost = self.last_sequencer.is_some_and(|(_, lost)| lost == from);
        let is_peer = from != self.id && self.roster().member(from).is_some() && !is_lost;
        if let Contact::Round(round) = &mut self.contact
            && is_peer
            && round.first
            && credential.round == round.own.round
        {
            round.relayed.insert(from, Credential { backed: false, ..credential });
        }
    }

    /// In the usual failover nobody better can turn up, so the window need not run out.
    fn endorse_if_all_are_heard(&mut self, step: &mut Step) {
        let Some(round) = self.current_round().filter(|round| round.first) else {
            return;
        };
        let heard = self.heard_in_round();
        let lost = self.last_sequencer.map_or(NodeSet::EMPTY, |(_, lost)| NodeSet::of(lost));
        if self.is_quorum(heard)
            && heard.union(lost).includes(self.roster().voters)
            && let Some((choice, _)) = round.choice(self.log.last())
        {
            self.endorse(step, round.own.round, choice);
        }
    }

    pub(super) fn on_window_closed(&mut self, step: &mut Step) {
        let Some(round) = self.current_round().filter(|round| round.window_open) else {
            return;
        };
        let number = round.own.round;
        if let Some((choice, best)) = round.choice(self.log.last()) {
            // The only node that reaches a quorum may be behind one that does not. Endorsing that
            // one would fail in every round.
            let is_futile = round.reached_quorum && !best.backed && best.txid > self.log.last();
            // A node that usually reaches a quorum may just be far from it, and have heard only the
            // first answer. Taking that one would split every round in the same way.
            let must_settle = !round.reached_quorum && choice != self.id && best.backed;
            if is_futile && self.term() < number {
                self.catch_up_from(step, number, choice);
            } else if self.is_quorum(self.heard_in_round()) || must_settle {
                self.endorse(step, number, choice);
            }
        }
        if self.term() < number {
            self.open_window(step, number);
        } else if let Contact::Round(round) = &mut self.contact {
            round.window_open = false;
            self.await_sequencer(step);
        }
    }

    /// An election makes three flushes in turn, which slow disks would never fit into a fixed wait.
    /// So every second term that brings no entry adds T/2, up to 3 T.
    pub(super) fn await_sequencer(&self, step: &mut Step) {
        let barren_terms = self.term().since(self.log.last().term);
        let halves = barren_terms.div_ceil(2).clamp(1, 6) as u32;
        step.set_timer(Timer::Retry, step.settings.timeout / 2 * halves);
    }

    pub(super) fn on_retry(&mut self, step: &mut Step) {
        if self.current_round().is_some_and(|round| !round.window_open) {
            self.open_window(step, self.term() + 1);
        }
    }

    /// Taking the round's number as its term stops both a second endorsement and any further
    /// appends by the old sequencer.
    pub(super) fn endorse(&mut self, step: &mut Step, round: Term, choice: NodeId) {
        if self.term() < round {
            self.move_to_term(step, round);
            let endorsement = Message::Endorse { round, txid: self.log.last() };
            self.send_after_flush(NodeSet::of(choice), endorsement);
        }
    }

    /// A log with an entry of the round's term shows that the term has had its sequencer, whose
    /// rosters may have changed the voters until those who did not vote for it are a quorum.
    /// Protects `single-leader`.
    pub(super) fn on_endorse(&mut self, step: &mut Step, from: NodeId, round: Term, txid: Txid) {
        let has_voted = round == self.term() && self.ballot.vote.is_some();
        let is_taken = round <= self.log.last().term;
        if round < self.term().max(self.endorsements.round) || has_voted || is_taken {
            return;
        }
        if round != self.endorsements.round {
            self.endorsements = Endorsements { round, txids: BTreeMap::new() };
        }
        self.endorsements.txids.insert(from, txid);
        let own = self.log.last();
        let not_ahead = self.endorsements.txids.iter().filter(|&(_, &txid)| txid <= own);
        if self.is_quorum(not_ahead.map(|(&node, _)| node).collect()) {
            self.endorsements = Endorsements::default();
            self.move_to_term(step, round);
            self.ballot.vote = Some(self.id);
            self.role_state = RoleState::Candidate { votes: BTreeMap::new() };
            let everyone = self.roster().everyone();
            self.send_after_flush(everyone, Message::RequestVote { term: round, txid: own });
        }
    }
}
