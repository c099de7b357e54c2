//! Watches every step of one cluster, and keeps the one true account of what has committed.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::calls::Calls;
use super::history::{History, Ticket, is_linearizable};
use super::keys::{KeyHistory, are_keys_linearizable};
use super::revocations::Revocations;
use super::tenures::{Tenure, Tenures};
use crate::client::Reply;
use crate::models::{Happening, Invariants, Moment, Property};
use crate::protocol::{
    Durable, Effect, Entry, Event, Index, Input, Kind, Node, NodeId, Roster, Settings,
};
use crate::server::Setup;
use crate::service::access::AccessTable;
use crate::service::{
    Answer, ClientId, Command, Internal, Operation, Output, Outputs, Position, Response, Service,
    SessionId,
};
use crate::simulation::outcome::Digester;
use crate::simulation::{ClusterPlan, Failure, Reach, Reached, Trigger};
use crate::wire::PublicKey;

/// In whose name the run itself proposes, to see whether the cluster can commit.
pub const PROBE: ClientId = ClientId([0; 8]);

/// The entry that shows whether a cluster can commit touches this session.
pub const PROBED: SessionId = SessionId(Index::ZERO);

pub struct Oracle {
    now: Duration,
    invariants: Invariants,
    settings: Settings,
    digest: Digester,
    reached: Reached,
    history: History,
    calls: Calls,
    keys: KeyHistory,
    /// The answer to a query at each entry, from the first query on.
    answers: BTreeMap<Index, Option<Bytes>>,
    tenures: Tenures,
    revocations: Revocations,
    moments: Option<Vec<Moment>>,
    /// The first, until the world takes it.
    failure: Option<Failure>,
    /// The triggers of this turn.
    triggers: u16,
    /// The latest sequencer, with the latest processor that it named.
    roles: Option<(NodeId, NodeId)>,
    /// It applies each committed entry once, and never restarts or takes a snapshot.
    reference: Service,
    applied: Index,
    outputs: Vec<Output>,
    /// The latest that has committed.
    roster: Arc<Roster>,
    has_committed_probe: bool,
}

impl Oracle {
    pub fn new(plan: &ClusterPlan, is_recording: bool) -> Self {
        Self {
            now: Duration::ZERO,
            invariants: Invariants::new(&plan.setup.founding, &plan.setup.settings),
            settings: plan.setup.settings.clone(),
            digest: Digester::default(),
            reached: Reached::default(),
            history: History::default(),
            calls: Calls::default(),
            keys: KeyHistory::default(),
            answers: BTreeMap::new(),
            tenures: Tenures::default(),
            revocations: Revocations::default(),
            moments: is_recording.then(Vec::new),
            failure: None,
            triggers: 0,
            roles: None,
            reference: Service::new((plan.application)()),
            applied: Index::ZERO,
            outputs: Vec::new(),
            roster: plan.setup.founding.clone(),
            has_committed_probe: false,
        }
    }

    pub fn set_time(&mut self, now: Duration) {
        self.now = now;
    }

    /// Before a node's turn. Gives how far the log has committed.
    pub fn begin_turn(&mut self) -> Index {
        self.triggers = 0;
        self.applied
    }

    pub fn start(&mut self, setup: &Setup, disk: &Durable) {
        (self.now, setup.id, disk).hash(&mut self.digest);
        self.record(setup.id, || {
            Happening::Start(setup.incarnation, disk.clone().into(), setup.settings.clone().into())
        });
        let verdict = self.invariants.start(setup.id, disk, &[]);
        self.weigh(verdict.map_err(Failure::from));
        let verdict =
            self.invariants.refine_start((setup.id, setup.incarnation), disk, &self.settings);
        self.weigh(verdict.map_err(Failure::from));
    }

    pub fn stop(&mut self, node: NodeId) {
        self.record(node, || Happening::Stop);
    }

    pub fn step(&mut self, core: &Node, input: Input, effects: &[Effect]) {
        let node = core.id();
        (self.now, node, &input, effects).hash(&mut self.digest);
        self.reached.step(&input, effects);
        let verdict = self.invariants.refine_step((core, &self.settings), &input, effects);
        self.weigh(verdict.map_err(Failure::from));
        let verdict = self.invariants.step(node, &input, effects);
        self.weigh(verdict.map_err(Failure::from));
        self.record(node, || Happening::Input(input));
        for effect in effects {
            self.triggers |= Trigger::of(effect).map_or(0, Trigger::bit);
            match effect {
                Effect::Report(Event::Roster { roster, .. }) => {
                    self.roles = Some((node, roster.processor));
                }
                // No fault loses a commit, but for lying disks, which break a guard before this.
                Effect::Report(Event::CommitsLost { theirs, .. }) => {
                    let sentence =
                        format!("node {} takes {theirs} for proof of lost commits", node.number());
                    self.fail(Failure::new("keeps-running", sentence));
                }
                Effect::Apply { first, entries } => {
                    let known = (self.applied + 1).since(*first) as usize;
                    let verdict = entries.iter().skip(known).try_for_each(|it| self.apply(it));
                    self.weigh(verdict);
                }
                _ => {}
            }
        }
    }

    fn apply(&mut self, entry: &Entry) -> Result<(), Failure> {
        self.applied += 1;
        match &entry.kind {
            Kind::Roster(roster) => {
                self.reached.roster_commits(&self.roster, roster);
                self.roster = roster.clone();
            }
            Kind::Command(bytes) => {
                self.has_committed_probe |= Command::decode(bytes).is_some_and(|it| {
                    it.client == PROBE && it.operation == Operation::Touch { session: PROBED }
                });
            }
        }
        let (mut outputs, calls_before) = (Outputs::default(), self.reference.messages());
        let answer = self.reference.apply(self.applied, entry, &mut outputs);
        let answer = answer.map_err(|why| Failure::new("keeps-running", why.to_string()))?;
        if let Kind::Command(bytes) = &entry.kind
            && let Some(Command { operation, payload, .. }) = Command::decode(bytes)
        {
            let is_timer = operation == Operation::Internal(Internal::Fire);
            let was_called = self.reference.messages() > calls_before;
            self.tally(
                if was_called { Reach::TimerFired } else { Reach::TimerNotDue },
                is_timer.into(),
            );
            if was_called {
                let message = (!is_timer).then_some(payload);
                self.calls.record(message, &outputs, self.reference.timers())?;
                self.tally(Reach::TimeHeld, (outputs.time() > entry.time).into());
            }
        }
        self.outputs.extend(outputs.take(self.applied).outputs());
        if let Kind::Command(bytes) = &entry.kind
            && let Some(command) = Command::decode(bytes)
        {
            let answer = answer.as_ref().map(|(_, answer)| answer);
            let is_void = self.revocations.committed(self.applied, &command, answer)?;
            self.tally(Reach::VoidEntry, is_void.into());
        }
        if !self.answers.is_empty() {
            self.expect_queries();
        }
        match answer {
            Some((_, Answer::Written { id, outcome, .. })) => {
                let is_repeat = self.keys.committed(id, outcome)?;
                self.tally(Reach::WriteRepeated, is_repeat.into());
                Ok(())
            }
            Some((client, Answer::Committed { session, number, index, .. })) => {
                self.history.committed((client, session, number), index)
            }
            _ => Ok(()),
        }
    }

    fn weigh(&mut self, verdict: Result<(), Failure>) {
        if let Err(failure) = verdict {
            self.fail(failure);
        }
    }

    fn record(&mut self, node: NodeId, what: impl FnOnce() -> Happening) {
        if let Some(moments) = &mut self.moments {
            moments.push(Moment { micros: self.now.as_micros() as u64, node, what: what() });
        }
    }
}

/// What the actors and the engine report.
impl Oracle {
    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    pub fn note(&mut self, reach: Reach) {
        self.reached.note(reach);
    }

    pub fn tally(&mut self, reach: Reach, count: u64) {
        self.reached.add(reach, count);
    }

    pub fn sent(&mut self, ticket: Ticket, message: Bytes) {
        self.history.sent(ticket, message);
    }

    pub fn answered(&mut self, ticket: Ticket, reply: Option<Reply>) -> Result<(), Failure> {
        self.history.answered(ticket, reply)
    }

    pub fn introduce(&mut self, client: ClientId, key: PublicKey) {
        self.revocations.introduce(client, key);
    }

    pub fn received(&self, client: ClientId, response: &Response) -> Result<(), Failure> {
        self.revocations.received(client, response)
    }

    pub fn keys(&mut self) -> &mut KeyHistory {
        &mut self.keys
    }

    pub fn expect_queries(&mut self) {
        self.answers.insert(self.applied, self.reference.application().query(b"state").ok());
    }

    pub fn queried(&mut self, index: Index, reply: &Bytes) -> Result<(), Failure> {
        self.note(Reach::QueryAnswered);
        if self.answers.get(&index).is_none_or(|due| due.as_ref() != Some(reply)) {
            let sentence =
                format!("a query's answer is stale, or not that of the state at {index}");
            return Err(Failure::new("linearizable", sentence));
        }
        Ok(())
    }

    pub fn acted(&mut self, tenure: Tenure) -> Result<(), Failure> {
        let has_passed_on = self.tenures.record(tenure)? && self.tenures().len() > 1;
        self.tally(Reach::LeasePassedOn, has_passed_on.into());
        Ok(())
    }
}

/// What is true so far.
impl Oracle {
    pub fn roster(&self) -> Arc<Roster> {
        self.roster.clone()
    }

    pub fn roles(&self) -> Option<(NodeId, NodeId)> {
        self.roles
    }

    pub fn applied(&self) -> Index {
        self.applied
    }

    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    pub fn calls(&self) -> &Calls {
        &self.calls
    }

    pub fn tenures(&self) -> &[Tenure] {
        self.tenures.all()
    }

    pub fn count(&self, reach: Reach) -> u64 {
        self.reached.count(reach)
    }

    pub fn has_fired(&self, trigger: Trigger) -> bool {
        self.triggers & trigger.bit() != 0
    }

    pub fn has_committed_probe(&self) -> bool {
        self.has_committed_probe
    }

    pub fn access(&self) -> &AccessTable {
        self.reference.coordination().access()
    }

    pub fn has_keys(&self) -> bool {
        self.reference.coordination().keys().is_in_use()
    }

    pub fn has_downstream(&self) -> bool {
        !self.reference.coordination().subscriptions().stages().is_empty()
    }

    /// Whether this is the last of its upstream's outputs that it has taken.
    pub fn has_consumed(&self, last: Position) -> bool {
        self.reference.coordination().intake().consumed() == Some(last)
    }
}

/// What a run comes to.
impl Oracle {
    pub fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    pub fn take_moments(&mut self) -> Option<Vec<Moment>> {
        self.moments.take()
    }

    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }

    pub fn reached(&self) -> Reached {
        let mut reached = self.reached.clone();
        reached.add(Reach::Revocation, self.revocations.count());
        for (witness, reach) in [
            (Property::LogCut, Reach::LogCut),
            (Property::WaiverCommits, Reach::WaiverCommit),
            (Property::DamageRepaired, Reach::Repair),
        ] {
            reached.add(reach, self.invariants.found().contains(witness).into());
        }
        reached
    }

    pub fn check_history(&mut self, plan: &ClusterPlan) -> Result<(), Failure> {
        if !are_keys_linearizable(self.keys.calls()) {
            let sentence = "no single copy of the keys gives the answers that the clients got";
            return Err(Failure::new("linearizable", sentence));
        }
        let calls = self.history.calls(&self.calls);
        let in_doubt =
            calls.iter().filter(|call| call.answered.is_none() && call.occasion.timer.is_none());
        self.tally(Reach::InDoubt, in_doubt.count() as u64);
        if is_linearizable(&plan.application, &plan.setup.app_settings, calls) {
            return Ok(());
        }
        let sentence = "no single copy of the application gives the replies that the clients got";
        Err(Failure::new("linearizable", sentence))
    }
}
