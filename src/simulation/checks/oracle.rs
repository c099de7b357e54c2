//! Watches every step of one cluster, and keeps the one true account of what has committed.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use super::history::History;
use super::tenures::Tenures;
use crate::models::{Happening, Invariants, Moment};
use crate::protocol::{
    Durable, Effect, Entry, Event, Index, Input, Kind, Node, NodeId, Roster, Settings,
};
use crate::server::Setup;
use crate::service::{Answer, ClientId, Command, Operation, Output, Outputs, Service};
use crate::simulation::engine::load::PROBED;
use crate::simulation::outcome::Digester;
use crate::simulation::{ClusterPlan, Failure, Reached, Trigger};

/// In whose name the run itself proposes, to see whether the cluster can commit.
pub const PROBE: ClientId = ClientId([0; 8]);

pub struct Oracle {
    pub now: Duration,
    pub invariants: Invariants,
    settings: Settings,
    pub digest: Digester,
    pub reached: Reached,
    pub history: History,
    pub tenures: Tenures,
    pub moments: Option<Vec<Moment>>,
    /// The first, until the world takes it.
    pub failure: Option<Failure>,
    /// The triggers of this turn.
    pub triggers: u16,
    /// The latest sequencer, with the latest processor that it named.
    pub roles: Option<(NodeId, NodeId)>,
    /// It applies each committed entry once, and never restarts or takes a snapshot.
    pub reference: Service,
    pub applied: Index,
    pub outputs: Vec<Output>,
    /// The latest that has committed.
    pub roster: Arc<Roster>,
    pub has_committed_probe: bool,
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
            tenures: Tenures::default(),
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
                    self.weigh(Err(Failure::new("keeps-running", sentence)));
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
        let mut outputs = Outputs::default();
        let answer = self.reference.apply(self.applied, entry, &mut outputs);
        let answer = answer.map_err(|why| Failure::new("keeps-running", why.to_string()))?;
        self.outputs.extend(outputs.take(self.applied).outputs());
        match answer {
            Some((client, Answer::Committed { session, number, index, .. })) => {
                self.history.committed((client, session, number), index)
            }
            _ => Ok(()),
        }
    }

    fn weigh(&mut self, verdict: Result<(), Failure>) {
        if let Err(failure) = verdict {
            self.failure.get_or_insert(failure);
        }
    }

    fn record(&mut self, node: NodeId, what: impl FnOnce() -> Happening) {
        if let Some(moments) = &mut self.moments {
            moments.push(Moment { micros: self.now.as_micros() as u64, node, what: what() });
        }
    }
}
