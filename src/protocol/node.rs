//! A node's state, and which rule each input goes to.

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::doubt::{Answer, Inquiry};
use super::flushing::Flushing;
use super::pre_election::{Contact, Endorsements};
use super::sequencer::Sequencer;
use super::{
    Ballot, Durable, Effect, Event, Incarnation, Index, Input, Log, Message, NodeId, NodeSet,
    Roster, Settings, StepDown, Term, Time, Timer, Txid,
};

/// One member of a cluster. It is serialised only so that a recorded run can be joined midway.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub(super) id: NodeId,
    pub(super) incarnation: Incarnation,
    pub(super) ballot: Ballot,
    pub(super) log: Log,
    pub(super) flushing: Flushing,
    #[serde(rename = "duty")]
    pub(super) role_state: RoleState,
    pub(super) contact: Contact,
    pub(super) endorsements: Endorsements,
    /// The sequencer heard last, with its term.
    pub(super) last_sequencer: Option<(Term, NodeId)>,
    pub(super) commit: Index,
    /// The log is known to match this term's sequencer up to here.
    pub(super) matched: Index,
    /// The highest index that each node has acknowledged in this term.
    pub(super) acks: BTreeMap<NodeId, Index>,
    pub(super) owes_ack: bool,
    pub(super) faults: u32,
    pub(super) time: Time,
    pub(super) waived: bool,
    pub(super) aside: bool,
}

/// A [`Role`], with what the node keeps for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum RoleState {
    Follower,
    Candidate {
        votes: BTreeMap<NodeId, (Incarnation, Txid)>,
    },
    Sequencer(Sequencer),
    /// A follower in doubt, once it has been given a nonce.
    Doubting(Inquiry),
    /// A follower that holds commits which the others have lost.
    Frozen,
    /// A follower that may be handed over to, with those who have answered its `Canvass`.
    Canvassing(NodeSet),
    /// A follower that has refused this term's candidate, which may win all the same.
    Refusing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Follower,
    Candidate,
    Sequencer,
}

/// What every rule needs besides the node.
pub(super) struct Step<'a> {
    pub(super) settings: &'a Settings,
    effects: &'a mut Vec<Effect>,
}

impl Step<'_> {
    pub(super) fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub(super) fn send(&mut self, to: NodeSet, message: Message) {
        if !to.is_empty() {
            self.emit(Effect::Send { to, message });
        }
    }

    pub(super) fn set_timer(&mut self, timer: Timer, after: Duration) {
        self.emit(Effect::SetTimer(timer, after));
    }

    pub(super) fn report(&mut self, event: Event) {
        self.emit(Effect::Report(event));
    }
}

impl Node {
    /// Starts a node from what it had flushed. All else is forgotten.
    pub fn restart(
        id: NodeId,
        incarnation: Incarnation,
        durable: Durable,
        settings: &Settings,
        effects: &mut Vec<Effect>,
    ) -> Self {
        let mut log = Log::new(durable.base, durable.term_starts, durable.applied);
        durable.entries.into_iter().for_each(|entry| log.append(entry));
        effects.push(Effect::SetTimer(Timer::NoSequencer, settings.timeout));
        Self {
            id,
            incarnation,
            ballot: durable.ballot,
            flushing: Flushing::new(durable.ballot, log.last().index),
            role_state: RoleState::Follower,
            contact: Contact::Waiting,
            endorsements: Endorsements::default(),
            last_sequencer: None,
            commit: log.applied(),
            matched: Index::ZERO,
            acks: BTreeMap::new(),
            owes_ack: false,
            faults: 0,
            time: Time::ZERO,
            waived: false,
            aside: false,
            log,
        }
    }

    /// Takes one input, and adds what must be done about it to `effects`.
    pub fn step(&mut self, settings: &Settings, input: Input, effects: &mut Vec<Effect>) {
        let step = &mut Step { settings, effects };
        match input {
            Input::Message(_)
            | Input::Timer(_)
            | Input::Fetched(_)
            | Input::Doubt { .. }
            | Input::Reminded { .. }
            | Input::Lineage { .. }
                if self.is_frozen() => {}
            Input::Message(mail) if mail.from == self.id || !mail.message.is_well_formed() => {}
            Input::Message(mail) => self.receive(step, mail.from, mail.incarnation, mail.message),
            Input::Propose(command) => self.on_propose(step, command),
            Input::Timer(timer) => self.on_timer(step, timer),
            Input::Flushed => self.on_flushed(),
            Input::BatchEnd => self.on_batch_end(step),
            Input::Clock(time) => self.time = time,
            Input::Faults(faults) => self.faults = faults,
            Input::Loaded { peer, first, entries } => self.on_loaded(step, peer, first, entries),
            Input::Compacted(through) => self.log.compact(through),
            Input::Fetched(checkpoint) => self.on_fetched(step, checkpoint),
            Input::StandAside(aside) => self.on_stand_aside(step, aside),
            Input::Order(order) => self.on_order(step, order),
            Input::Relayed(from, credential) => self.on_relayed(from, credential),
            Input::Doubt { nonce } => self.on_doubt(step, nonce),
            Input::Reminded { term, acked, nonce } => self.on_reminded(step, term, acked, nonce),
            Input::Lineage { peer, term_starts, commit } => {
                self.on_lineage(step, peer, &term_starts, commit);
            }
            Input::Congested { peer, taken } => self.on_congested(step, peer, taken),
        }
        self.release(step);
    }

    pub(super) fn receive(
        &mut self,
        step: &mut Step,
        from: NodeId,
        incarnation: Incarnation,
        message: Message,
    ) {
        if message.is_counted() && self.roster().is_impostor(from, incarnation) {
            return;
        }
        if let Some(term) = message.term() {
            self.move_to_term(step, term);
            if term < self.term() {
                return self.on_stale(step, from, &message);
            }
        }
        // A stale sequencer, which can cut nothing here, finds the proof itself once it follows.
        if let Some(theirs) = self.proof_of_loss(from, &message) {
            return self.freeze(step, Some(from), theirs);
        }
        match message {
            Message::Sync { slice, .. } => self.on_sync(step, from, &slice),
            Message::Offer { base, .. } => self.on_offer(step, from, base),
            Message::KeepAlive { .. } => self.on_keep_alive(step, from),
            Message::Ack { index, aside, .. } => self.on_ack(step, from, incarnation, index, aside),
            Message::Reject { hint, .. } => self.on_reject(from, hint),
            Message::Commit { index, .. } => self.on_commit(step, from, index),
            Message::Inquire { nonce, term } => self.on_inquire(step, from, nonce, term),
            Message::Testify { nonce, term, granted, last, voters, sure } => {
                let answer = Answer { incarnation, term, last, voters, sure };
                self.on_testify(step, from, nonce, granted, answer);
            }
            Message::Probe { nonce } => self.on_probe(step, from, nonce),
            // It is for the node's `Reads`.
            Message::LogEnd { .. } => {}
            Message::Fetch { round, after } => self.on_fetch(step, from, round, after),
            Message::Credential { credential, .. } if self.needs_repair_from_peers() => {
                self.repair_on_credential(from, credential);
            }
            Message::Copy { round, last, slice } if self.needs_repair_from_peers() => {
                self.repair_from_copy(step, from, round, last, &slice);
            }
            _ if !self.takes_part_in_elections() => {}
            Message::Credential { credential, reply } => {
                self.on_credential(step, from, credential, reply);
            }
            Message::Endorse { round, txid } => self.on_endorse(step, from, round, txid),
            Message::RequestVote { txid, .. } => self.on_request_vote(step, from, txid),
            Message::Vote { txid, .. } => self.on_vote(step, from, incarnation, txid),
            Message::Handover { term, to } => self.on_handover(step, term, to),
            Message::Canvass { term, successor } => self.on_canvass(step, from, term, successor),
            Message::Support { term } => self.on_support(step, from, term),
            Message::Copy { round, last, slice } => {
                self.on_copy(step, from, round, last, &slice);
            }
        }
    }

    fn on_timer(&mut self, step: &mut Step, timer: Timer) {
        match timer {
            Timer::NoSequencer => self.on_no_sequencer(step),
            Timer::Window => self.on_window_closed(step),
            Timer::Retry => self.on_retry(step),
            Timer::SlowFlush => self.on_slow_flush(step),
            Timer::Heartbeat => self.on_heartbeat(step),
            Timer::Handover => self.give_up_handover(step),
            Timer::Silence(replica) => self.on_silence(step, replica),
            Timer::Absence(replica) => self.on_absence(replica),
            Timer::Lag(replica) => self.on_lag(replica),
            Timer::Penalty(replica) => self.on_penalty_served(replica),
            Timer::Steady(replica) => self.on_steady(replica),
            Timer::Inquiry => self.on_inquiry_timer(step),
        }
    }

    fn on_batch_end(&mut self, step: &mut Step) {
        self.log.end_batch(step.settings.limits.batch);
        self.replicate(step);
        self.acknowledge();
        // Its own `Ack` may be the last that a commit needs.
        self.release(step);
        self.advance_commit(step);
        self.apply(step);
        self.finish_handover(step);
        self.start_flush(step);
    }

    /// Becomes a follower in `term`, if that is later than its own.
    pub(super) fn move_to_term(&mut self, step: &mut Step, term: Term) {
        if term > self.term() {
            self.step_down(step, StepDown::LaterTerm);
            if !matches!(self.role_state, RoleState::Doubting(_)) {
                self.role_state = RoleState::Follower;
            }
            self.ballot.term = term;
            self.ballot.vote = None;
            self.matched = Index::ZERO;
            self.acks.clear();
            self.owes_ack = false;
            self.flushing.drop_acks();
        }
    }

    /// Forgets what held only under the roster that has just been replaced or cut.
    pub(super) fn leave_roster(&mut self) {
        self.waived = false;
        self.endorsements = Endorsements::default();
    }

    /// Leaves any role or round, and takes back each promise that has not been sent yet.
    pub(super) fn withdraw(&mut self, step: &mut Step, why: StepDown) {
        self.step_down(step, why);
        self.flushing.drop_all_held();
        self.endorsements = Endorsements::default();
        if self.contact != Contact::Heard {
            self.contact = Contact::Waiting;
            step.set_timer(Timer::NoSequencer, step.settings.timeout);
        }
    }

    /// Whether it may acknowledge entries, or commit them by the rule.
    pub(super) fn may_promise(&self) -> bool {
        !self.is_in_doubt() && !self.is_frozen()
    }

    /// False for a node that has lost what it once promised with, is frozen, or is no member.
    pub fn takes_part_in_elections(&self) -> bool {
        let is_member = !self.is_impostor() && self.roster().member(self.id).is_some();
        is_member && self.ballot.lost.is_none() && !self.is_frozen()
    }

    /// Whether its own log records another data folder for its number.
    pub fn is_impostor(&self) -> bool {
        self.roster().is_impostor(self.id, self.incarnation)
    }

    pub fn id(&self) -> NodeId {
        self.id
    }

    pub fn incarnation(&self) -> Incarnation {
        self.incarnation
    }

    pub fn ballot(&self) -> Ballot {
        self.ballot
    }

    pub fn term(&self) -> Term {
        self.ballot.term
    }

    pub fn role(&self) -> Role {
        match self.role_state {
            RoleState::Follower
            | RoleState::Doubting(_)
            | RoleState::Frozen
            | RoleState::Refusing
            | RoleState::Canvassing(_) => Role::Follower,
            RoleState::Candidate { .. } => Role::Candidate,
            RoleState::Sequencer(_) => Role::Sequencer,
        }
    }

    /// This term's sequencer, if it is this node or was heard within T.
    pub fn sequencer(&self) -> Option<NodeId> {
        let (term, sequencer) = self.last_sequencer?;
        (term == self.term() && self.contact == Contact::Heard).then_some(sequencer)
    }

    /// Whether its latest roster makes it the processor.
    pub fn is_processor(&self) -> bool {
        !self.roster().is_founding() && self.roster().processor == self.id
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The latest roster, committed or not.
    pub fn roster(&self) -> &Arc<Roster> {
        self.log.roster()
    }

    pub fn commit(&self) -> Index {
        self.commit
    }

    /// How far the log is on disk.
    pub fn flushed(&self) -> Index {
        self.flushing.flushed
    }

    pub fn is_flushing(&self) -> bool {
        self.flushing.outstanding
    }
}
