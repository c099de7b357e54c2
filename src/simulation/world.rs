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

use super::agenda::Agenda;
use super::lanes::JobId;
use super::links::Link;
use super::machine::{Arrival, Machine};
use super::network::Network;
use super::novelty::Seen;
use super::outcome::Digester;
use super::performer::Performer;
use super::recovery::Recovery;
use super::referee::Referee;
use super::steering::Waiting;
use super::{
    ClusterPlan, Dice, Failure, Fault, Outcome, Plan, Reach, Reached, SteadyLoad, is_linearizable,
};
use crate::models::{Property, Recording};
use crate::protocol::NodeId;

/// So many events at one moment mean that something spins.
const MOST_EVENTS_AT_ONCE: u32 = 100_000;

/// A machine, a performer, a link or a cluster is named by its place in the world's list.
pub(super) enum Event<'a> {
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
    Strike(&'a Fault),
    Steer(usize),
    Load(SteadyLoad),
    Calm,
    Inspect,
}

pub(super) struct Cluster<'a> {
    pub plan: &'a ClusterPlan,
    pub referee: Rc<RefCell<Referee>>,
    pub machines: BTreeMap<NodeId, usize>,
    pub recovery: Recovery,
    pub waiting: Waiting<'a>,
}

pub(super) struct World<'a> {
    pub plan: &'a Plan,
    pub agenda: Agenda<Event<'a>>,
    pub network: Network,
    pub clusters: Vec<Cluster<'a>>,
    pub machines: Vec<Machine>,
    pub performers: Vec<Performer<'a>>,
    pub links: Vec<Link>,
    /// The faults that wait for a cue.
    pub ambushes: Vec<&'a Fault>,
    pub seen: Seen,
    pub dice: Dice,
}

impl<'a> World<'a> {
    pub fn new(plan: &'a Plan, is_recording: bool) -> Self {
        let cluster = |plan| Cluster {
            plan,
            referee: Rc::new(RefCell::new(Referee::new(plan, is_recording))),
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
            performers: Vec::new(),
            links: Vec::new(),
            ambushes: Vec::new(),
            seen: Seen::default(),
            dice: Dice::new(plan.seed, 1),
        };
        (0..plan.clusters.len()).for_each(|cluster| world.add_machines(cluster));
        plan.actors.iter().for_each(|cast| world.add_performer(Cow::Borrowed(cast)));
        for fault in plan.faults.iter().filter(|fault| fault.at < plan.calm) {
            world.agenda.at(fault.at, Event::Strike(fault));
        }
        plan.load.into_iter().for_each(|load| world.agenda.at(load.from, Event::Load(load)));
        world.agenda.at(plan.calm, Event::Calm);
        world
    }

    pub fn now(&self) -> Duration {
        self.agenda.now
    }

    pub fn is_calm(&self) -> bool {
        self.now() >= self.plan.calm
    }

    pub fn referee(&self, cluster: usize) -> RefMut<'_, Referee> {
        let mut referee = self.clusters[cluster].referee.borrow_mut();
        referee.now = self.now();
        referee
    }

    pub fn run(mut self) -> (Outcome, Vec<Recording>) {
        let played = catch_unwind(AssertUnwindSafe(|| {
            self.play()?;
            (0..self.clusters.len()).try_for_each(|cluster| self.check_history(cluster))
        }));
        // A broken property explains a panic that follows it in the same turn.
        let broken = (0..self.clusters.len()).find_map(|at| self.take_failure(at).err());
        let failure = broken.or(played.map_or_else(|panic| Some(panicked(&*panic)), Result::err));

        let (mut digest, mut reached) = (Digester::default(), Reached::default());
        let mut recordings = Vec::new();
        for cluster in 0..self.clusters.len() {
            recordings.extend(self.recording(cluster, failure.as_ref()));
            let referee = self.referee(cluster);
            digest.write_u64(referee.digest.finish());
            reached.merge(&referee.reached);
            for (witness, reach) in [
                (Property::LogCut, Reach::LogCut),
                (Property::WaiverCommits, Reach::WaiverCommit),
                (Property::DamageRepaired, Reach::Repair),
            ] {
                reached.add(reach, referee.judge.found().contains(witness).into());
            }
        }
        let spells = std::mem::take(&mut self.referee(0).spells.0);
        (
            Outcome { failure, digest: digest.finish(), simulated: self.now(), reached, spells },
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
                Event::WakeActor(performer) => self.wake_actor(performer)?,
                Event::Relink(cluster) => self.relink(cluster),
                Event::Strike(fault) => self.strike(fault)?,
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
        self.referee(cluster).failure.take().map_or(Ok(()), |failure| Err(failure.of(cluster)))
    }

    fn check_history(&self, cluster: usize) -> Result<(), Failure> {
        let mut referee = self.referee(cluster);
        let calls = referee.history.calls();
        let in_doubt = calls.iter().filter(|call| call.answered.is_none());
        referee.reached.add(Reach::InDoubt, in_doubt.count() as u64);
        let plan = self.clusters[cluster].plan;
        if is_linearizable(&plan.application, &plan.setup.app_settings, calls) {
            return Ok(());
        }
        let sentence = "no single copy of the application gives the replies that the clients got";
        Err(Failure::new("linearizable", sentence).of(cluster))
    }

    fn recording(&self, cluster: usize, failure: Option<&Failure>) -> Option<Recording> {
        let setup = &self.clusters[cluster].plan.setup;
        let faults =
            self.plan.faults.iter().filter(|it| it.cluster == cluster && it.at <= self.now());
        Some(Recording {
            moments: self.referee(cluster).moments.take()?,
            title: format!("seed {}", self.plan.seed),
            notes: faults.map(Fault::to_string).collect(),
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
