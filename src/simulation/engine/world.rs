//! One run: its clusters, its actors, and the events between them.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::hash::Hasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::actor_runner::ActorRunner;
use super::agenda::Agenda;
use super::links::Link;
use super::machine::{Arrival, Machine};
use super::network::Network;
use super::novelty::Seen;
use super::recovery::Recovery;
use super::steering::Waiting;
use super::threads::JobId;
use crate::models::Recording;
use crate::protocol::NodeId;
use crate::simulation::checks::oracle::Oracle;
use crate::simulation::outcome::Digester;
use crate::simulation::{ClusterPlan, Dice, Failure, Fault, Outcome, Plan, Reached, SteadyLoad};

/// So many events at one moment mean that something spins.
const MOST_EVENTS_AT_ONCE: u32 = 100_000;

/// A machine, an actor, a link or a cluster is named by its place in the world's list.
pub enum Event<'a> {
    Start(usize),
    Arrive(usize, Arrival),
    Wake(usize),
    JobDone(JobId),
    MakeRoom(usize),
    RollBack(usize),
    /// None closes the link.
    ToActor(usize, Option<Bytes>),
    WakeActor(usize),
    Relink(usize),
    Inject(&'a Fault),
    Steer(usize),
    Load(SteadyLoad),
    Calm,
    Inspect,
}

pub struct Cluster<'a> {
    pub plan: &'a ClusterPlan,
    pub oracle: Rc<RefCell<Oracle>>,
    pub machines: BTreeMap<NodeId, usize>,
    pub recovery: Recovery,
    pub waiting: Waiting<'a>,
}

pub struct World<'a> {
    pub plan: &'a Plan,
    pub agenda: Agenda<Event<'a>>,
    pub network: Network,
    pub clusters: Vec<Cluster<'a>>,
    pub machines: Vec<Machine>,
    pub actors: Vec<ActorRunner<'a>>,
    pub links: Vec<Link>,
    /// The faults that wait for a trigger.
    pub ambushes: Vec<&'a Fault>,
    pub seen: Seen,
    pub dice: Dice,
}

/// The recordings, if asked for, end at the failure.
pub fn run(plan: &Plan, is_recording: bool) -> (Outcome, Vec<Recording>) {
    World::new(plan, is_recording).run()
}

impl<'a> World<'a> {
    fn new(plan: &'a Plan, is_recording: bool) -> Self {
        let cluster = |plan| Cluster {
            plan,
            oracle: Rc::new(RefCell::new(Oracle::new(plan, is_recording))),
            machines: BTreeMap::new(),
            recovery: Recovery::Commit,
            waiting: Waiting::default(),
        };
        let mut world = Self {
            plan,
            agenda: Agenda::new(),
            network: Network::new(plan.weather, plan.far_sites.clone()),
            clusters: plan.clusters.iter().map(cluster).collect(),
            machines: Vec::new(),
            actors: Vec::new(),
            links: Vec::new(),
            ambushes: Vec::new(),
            seen: Seen::default(),
            dice: Dice::new(plan.seed, 1),
        };
        (0..plan.clusters.len()).for_each(|cluster| world.add_machines(cluster));
        plan.actors.iter().for_each(|cast| world.add_actor(Cow::Borrowed(cast)));
        for fault in plan.faults.iter().filter(|fault| fault.at < plan.calm) {
            world.agenda.at(fault.at, Event::Inject(fault));
        }
        plan.load.into_iter().for_each(|load| world.agenda.at(load.from, Event::Load(load)));
        world.agenda.at(plan.calm, Event::Calm);
        world
    }

    pub fn now(&self) -> Duration {
        self.agenda.now()
    }

    pub fn is_calm(&self) -> bool {
        self.now() >= self.plan.calm
    }

    pub fn oracle(&self, cluster: usize) -> RefMut<'_, Oracle> {
        let mut oracle = self.clusters[cluster].oracle.borrow_mut();
        oracle.set_time(self.now());
        oracle
    }

    fn run(mut self) -> (Outcome, Vec<Recording>) {
        let played = catch_unwind(AssertUnwindSafe(|| {
            self.play()?;
            (0..self.clusters.len()).try_for_each(|cluster| {
                self.oracle(cluster)
                    .check_history(self.clusters[cluster].plan)
                    .map_err(|it| it.of(cluster))
            })
        }));
        // A broken property explains a panic that follows it in the same turn.
        let broken = (0..self.clusters.len()).find_map(|at| self.take_failure(at).err());
        let failure = broken.or(played.map_or_else(|panic| Some(panicked(&*panic)), Result::err));

        let (mut digest, mut reached) = (Digester::default(), Reached::default());
        let mut recordings = Vec::new();
        for cluster in 0..self.clusters.len() {
            recordings.extend(self.recording(cluster, failure.as_ref()));
            digest.write_u64(self.oracle(cluster).digest());
            reached.merge(&self.oracle(cluster).reached());
        }
        let tenures = self.oracle(0).tenures().to_vec();
        (
            Outcome { failure, digest: digest.finish(), simulated: self.now(), reached, tenures },
            recordings,
        )
    }

    fn play(&mut self) -> Result<(), Failure> {
        let (mut moment, mut events) = (Duration::ZERO, 0);
        while let Some(event) = self.agenda.next() {
            events = if moment == self.now() { events + 1 } else { 0 };
            moment = self.now();
            if events > MOST_EVENTS_AT_ONCE {
                return Err(Failure::new("keeps-running", "a node or a client spins"));
            }
            match event {
                Event::Start(machine) => self.start(machine)?,
                Event::Arrive(machine, arrival) => self.arrive(machine, arrival)?,
                Event::Wake(machine) => self.wake(machine)?,
                Event::JobDone(job) => self.finish_job(job)?,
                Event::MakeRoom(machine) => self.machines[machine].disk.set_capacity(None),
                Event::RollBack(machine) => self.roll_back(machine),
                Event::ToActor(link, message) => self.reach_actor(link, message)?,
                Event::WakeActor(runner) => self.wake_actor(runner)?,
                Event::Relink(cluster) => self.relink(cluster),
                Event::Inject(fault) => self.inject(fault)?,
                Event::Steer(cluster) => self.steer(cluster)?,
                Event::Load(load) => self.keep_loading(load)?,
                Event::Calm => self.calm()?,
                Event::Inspect if self.inspect()? => break,
                Event::Inspect => {}
            }
        }
        Ok(())
    }

    pub fn take_failure(&self, cluster: usize) -> Result<(), Failure> {
        self.oracle(cluster).take_failure().map_or(Ok(()), |failure| Err(failure.of(cluster)))
    }

    fn recording(&self, cluster: usize, failure: Option<&Failure>) -> Option<Recording> {
        let setup = &self.clusters[cluster].plan.setup;
        let faults =
            self.plan.faults.iter().filter(|it| it.cluster == cluster && it.at <= self.now());
        Some(Recording {
            moments: self.oracle(cluster).take_moments()?,
            title: format!("seed {}", self.plan.seed),
            notes: faults.map(|fault| fault.in_words(&setup.founding.members)).collect(),
            failure: failure.map(Failure::to_string),
            founding: (*setup.founding).clone(),
            settings: setup.settings.clone(),
        })
    }
}

fn panicked(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Failure::new("keeps-running", format!("a panic: {text}"))
}
