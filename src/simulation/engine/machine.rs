//! A simulated host: the real driver and workers, over a simulated disk and clock.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;

use super::agenda::OwnClock;
use super::application::{CRASH, CrashSwitch, Hosted};
use super::datagrams::Wire;
use super::network::Place;
use super::novelty::NodeState;
use super::port::{CONSOLE, Outgoing, Port};
use super::threads::Thread;
use super::uplink::Uplink;
use super::withholding::Withheld;
use super::world::{Event, World};
use crate::client::Conversation;
use crate::protocol::{Credential, Incarnation, Member, Node, NodeId, NodeSet, Time};
use crate::server::{self, Clock, Done, Driver, Error, Job, Setup};
use crate::service::Response;
use crate::simulation::checks::oracle::PROBE;
use crate::simulation::checks::outputs::OutputCheck;
use crate::simulation::{Dice, Failure, Reach, SimDisk};
use crate::storage;
use crate::wire::{Peer, PublicKey};

/// Wall clocks are set within an hour of this, anew at each start.
const EPOCH: Duration = Duration::from_secs(1_800_000_000);

pub enum Arrival {
    Message(Peer, Bytes),
    Datagram(NodeId, Bytes),
    Opened(Peer, [u8; 8]),
    OpenedNamed(Peer, [u8; 8], PublicKey),
    Closed(Peer),
    Done(Result<Done, Error>),
    Relayed(NodeId, Credential),
    Stop,
    /// From the upstream's nodes. None is a link that has closed or opened.
    Upstream(Vec<(NodeId, Option<Response>)>),
    /// A client has read, so that its link has room.
    Room,
}

pub struct Machine {
    pub cluster: usize,
    pub id: NodeId,
    pub name: String,
    pub place: Place,
    pub incarnation: Incarnation,
    pub disk: SimDisk,
    pub dice: Dice,
    /// Counts its processes, so that what was meant for one never reaches the next.
    pub life: u32,
    pub process: Option<Box<Process>>,
    /// After its last turn. None while it is down.
    pub state: Option<NodeState>,
    pub ills: Ills,
    pub withheld: Withheld,
    /// When the path to each peer will have sent all its datagrams.
    pub paths_busy_until: BTreeMap<NodeId, Duration>,
    pub uplink: Option<Uplink>,
    /// It will not be started again.
    pub is_retired: bool,
}

/// What faults have done to a machine.
#[derive(Default)]
pub struct Ills {
    pub down_until: Duration,
    pub frozen_until: Duration,
    pub hung_until: Duration,
    pub slow_until: Duration,
    pub slowness: Duration,
    /// Its disk may refuse a write or a flush.
    pub may_fail: bool,
    pub was_full: bool,
    pub is_damaged: bool,
    pub is_wiped: bool,
    pub is_rolled_back: bool,
    /// The copy of its folder that will be put back.
    pub backup: Option<SimDisk>,
    /// What a lying disk really holds.
    pub truth: Option<SimDisk>,
}

impl Ills {
    pub fn has_lost_data(&self) -> bool {
        self.is_damaged || self.is_wiped || self.is_rolled_back
    }
}

pub struct Process {
    pub driver: Driver<Port>,
    pub crash: CrashSwitch,
    pub clock: OwnClock,
    pub threads: [Thread; Job::THREADS.len()],
    inbox: Vec<Arrival>,
    busy_until: Duration,
    wake_at: Duration,
    pub linked: NodeSet,
    /// The credential that it last gave ZooKeeper.
    pub registered: Option<Credential>,
    /// What it has said on the console.
    pub said: Vec<Bytes>,
    pub output_check: Option<OutputCheck>,
    pub is_audited: bool,
}

impl Machine {
    /// As of its last turn.
    pub fn wall_clock(&self) -> Option<Time> {
        self.process.as_ref().map(|process| process.driver.clock().wall())
    }

    pub fn node(&self) -> Option<&Node> {
        self.process.as_ref().map(|process| process.driver.node())
    }
}

impl Process {
    /// A batch for the application ends after this many entries.
    pub fn perform(&mut self, job: Job, mut entries: u64) -> Result<Done, Error> {
        self.driver.environment_mut().workers.perform(job, || {
            entries -= 1;
            entries == 0
        })
    }

    fn turn(&mut self, now: Duration) -> Result<(), Error> {
        let driver = &mut self.driver;
        let now = self.clock.read(now);
        driver.begin_turn(Clock { now, ..driver.clock() });
        for arrival in self.inbox.drain(..) {
            deliver(driver, now, arrival)?;
        }
        while let Some(arrival) =
            driver.environment_mut().wire.as_mut().and_then(Wire::next_arrival)
        {
            deliver(driver, now, arrival)?;
        }
        driver.end_turn()
    }

    /// In true time.
    fn next_deadline(&self) -> Duration {
        let driver = &self.driver;
        let links =
            driver.environment().wire.as_ref().and_then(|wire| wire.endpoint.next_deadline());
        self.clock.when(driver.next_deadline().min(links.unwrap_or(Duration::MAX)))
    }

    /// Lets the disk finish, as a server does once it has handed over.
    fn finish(&mut self) -> Result<(), Error> {
        self.driver.finish_stop();
        let mut jobs: VecDeque<Job> =
            self.threads.iter_mut().flat_map(|it| it.jobs.drain(..)).collect();
        for outgoing in self.driver.environment_mut().outgoing.drain(..) {
            if let Outgoing::Job(job) = outgoing {
                jobs.push_back(job);
            }
        }
        while let Some(job) = jobs.pop_front() {
            if let Done::Continue(rest) = self.perform(job, u64::MAX)? {
                jobs.push_back(Job::Background(rest));
            }
        }
        Ok(())
    }
}

fn deliver(driver: &mut Driver<Port>, now: Duration, arrival: Arrival) -> Result<(), Error> {
    match arrival {
        Arrival::Message(peer, bytes) => driver.on_message(peer, &bytes)?,
        Arrival::Datagram(from, bytes) => {
            driver
                .environment_mut()
                .wire
                .iter_mut()
                .for_each(|wire| wire.receive(now, from, &bytes));
        }
        Arrival::Opened(peer, hello) => driver.on_opened(peer, &hello, None),
        Arrival::OpenedNamed(peer, hello, key) => driver.on_opened(peer, &hello, Some(key)),
        Arrival::Closed(peer) => driver.on_closed(peer),
        Arrival::Done(done) => driver.on_done(done?)?,
        Arrival::Relayed(from, credential) => driver.on_relayed(from, Some(credential))?,
        Arrival::Stop => driver.begin_stop(),
        Arrival::Upstream(news) => {
            let feeder = driver.upstream().expect("only a stage has an uplink");
            for (node, response) in news {
                match response {
                    Some(response) => feeder.receive(now, node, response),
                    None => feeder.link_reset(node),
                }
            }
        }
        Arrival::Room => {}
    }
    Ok(())
}

impl World<'_> {
    /// Gives a machine to each member of the committed roster that has none.
    pub fn add_machines(&mut self, cluster: usize) {
        let roster = self.oracle(cluster).roster();
        for Member { id, name, site, .. } in &roster.members {
            if self.clusters[cluster].machines.contains_key(id) {
                continue;
            }
            let at = self.machines.len();
            let stream = (1 + cluster as u64) << 32 | u64::from(id.number());
            let mut dice = Dice::new(self.plan.seed, stream);
            let delay = dice.up_to(self.clusters[cluster].plan.timeout() / 4);
            self.agenda.after(delay, Event::Start(at));
            self.clusters[cluster].machines.insert(*id, at);
            self.oracle(cluster).tally(Reach::Newcomer, (!roster.is_founding()).into());
            self.machines.push(Machine {
                cluster,
                id: *id,
                name: name.clone(),
                place: self.network.add_place(site),
                incarnation: Incarnation(dice.any()),
                disk: SimDisk::new(dice.any()),
                dice,
                life: 0,
                process: None,
                state: None,
                ills: Ills::default(),
                withheld: Withheld::default(),
                paths_busy_until: BTreeMap::new(),
                uplink: None,
                is_retired: false,
            });
        }
    }

    pub fn start(&mut self, at: usize) -> Result<(), Failure> {
        let (now, machine) = (self.now(), &mut self.machines[at]);
        if machine.process.is_some() || machine.is_retired {
            return Ok(());
        }
        let ready = machine.ills.down_until.max(machine.ills.hung_until);
        if now < ready {
            self.agenda.at(ready, Event::Start(at));
            return Ok(());
        }
        let cluster = machine.cluster;
        let (plan, oracle) = (self.clusters[cluster].plan, self.clusters[cluster].oracle.clone());
        let mut setup =
            Setup { id: machine.id, incarnation: machine.incarnation, ..plan.setup.clone() };
        if let Some((source, upstream)) = setup.upstream.as_mut().zip(plan.upstream) {
            source.routes = crate::simulation::plan::pipeline::routes(
                &self.clusters[upstream].oracle.borrow().roster(),
            );
        }
        let epoch = EPOCH + machine.dice.up_to(Duration::from_secs(3600)) * (plan.drift > 1).into();
        let clock = Clock { now: Duration::ZERO, epoch: Time((epoch + now).as_micros() as u64) };
        let crash = CrashSwitch::default();
        let application = Hosted::new((plan.application)(), plan.pace.is_none(), crash.clone());
        let started = server::start(setup.clone(), machine.disk.clone(), Box::new(application));
        let launched = started.and_then(|(started, workers)| {
            oracle.borrow_mut().set_time(now);
            oracle.borrow_mut().start(&setup, &started.durable);
            let (outgoing, unread) = (Vec::new(), BTreeMap::new());
            let wire = self.network.weather.bandwidth.map(|_| Wire::new(setup.id, plan.timeout()));
            started.launch(
                Port {
                    oracle,
                    workers,
                    outgoing,
                    wire,
                    link_room: plan.link_room,
                    unread,
                    named_clients: Vec::new(),
                },
                clock,
            )
        });
        let driver = match launched {
            Ok(driver) => driver,
            Err(error) => return self.fail(at, &error),
        };
        machine.process = Some(Box::new(Process {
            driver,
            crash,
            clock: OwnClock::new(now, plan.drift, &mut machine.dice),
            threads: Default::default(),
            inbox: vec![Arrival::Opened(CONSOLE, PROBE.0)],
            busy_until: now,
            wake_at: Duration::MAX,
            linked: NodeSet::EMPTY,
            registered: None,
            said: Vec::new(),
            output_check: None,
            is_audited: false,
        }));
        let is_restart = machine.life > 0;
        self.oracle(cluster).tally(Reach::Restart, is_restart.into());
        self.agenda.after(self.network.weather.far, Event::Relink(cluster));
        self.reset_uplink(at);
        self.take_turn(at)
    }

    pub fn arrive(&mut self, at: usize, arrival: Arrival) -> Result<(), Failure> {
        let machine = &mut self.machines[at];
        let Some(process) = &mut machine.process else { return Ok(()) };
        if let Arrival::Message(Peer::Client(link), _)
        | Arrival::Opened(Peer::Client(link), _)
        | Arrival::OpenedNamed(Peer::Client(link), ..) = arrival
            && self.links.get(link.number as usize).is_some_and(|it| it.life != machine.life)
        {
            return Ok(());
        }
        process.inbox.push(arrival);
        self.take_turn(at)
    }

    pub fn wake(&mut self, at: usize) -> Result<(), Failure> {
        let now = self.now();
        let process = self.machines[at].process.as_mut();
        let Some(process) = process.filter(|it| it.wake_at == now) else { return Ok(()) };
        process.wake_at = Duration::MAX;
        let due = process.next_deadline();
        if process.inbox.is_empty() && due > now {
            self.wake_by(at, due);
            return Ok(());
        }
        self.take_turn(at)
    }

    fn wake_by(&mut self, at: usize, time: Duration) {
        let time = time.max(self.now());
        if let Some(process) = self.machines[at].process.as_mut().filter(|it| time < it.wake_at) {
            process.wake_at = time;
            self.agenda.at(time, Event::Wake(at));
        }
    }

    /// Or else as soon as the process is free.
    fn take_turn(&mut self, at: usize) -> Result<(), Failure> {
        let (now, cluster) = (self.now(), self.machines[at].cluster);
        let applied = self.oracle(cluster).begin_turn();
        let machine = &mut self.machines[at];
        let Some(process) = &mut machine.process else { return Ok(()) };
        let free = process.busy_until.max(machine.ills.frozen_until);
        if now < free {
            self.wake_by(at, free);
            return Ok(());
        }
        let turn_time = self.clusters[cluster].plan.turn_time;
        if !turn_time.is_zero() {
            process.busy_until = now + machine.dice.up_to(turn_time);
        }
        let turned = process.turn(now);
        self.pass_requests(at);
        let process = self.machines[at].process.as_mut().expect("it has just had a turn");
        let may_stop = process.driver.may_stop();
        let failure = process.driver.application_failure().filter(|it| !it.ends_with(CRASH));
        self.take_failure(cluster)?;
        if let Some(failure) = failure.filter(|_| !self.machines[at].ills.may_fail) {
            let sentence = format!("the application of {} {failure}", self.machines[at].name);
            return Err(Failure::new("keeps-running", sentence).of(cluster));
        }
        if self.oracle(cluster).applied() > applied {
            self.add_machines(cluster);
        }
        if let Err(error) = turned {
            return self.fail(at, &error);
        }
        self.send_out(at);
        self.transmit(at);
        self.observe_state(at);
        self.release_withheld(at);
        self.relay_credential(at);
        if may_stop {
            return self.stop_cleanly(at);
        }
        let due = self.machines[at].process.as_ref().expect("it goes on").next_deadline();
        self.wake_by(at, due);
        self.spring_ambushes(at)
    }

    fn send_out(&mut self, at: usize) {
        let Some(process) = &mut self.machines[at].process else { return };
        let mut outgoing = std::mem::take(&mut process.driver.environment_mut().outgoing);
        for outgoing in outgoing.drain(..) {
            match outgoing {
                Outgoing::Send(Peer::Node(to), bytes) => {
                    self.send_to_peer(at, to, bytes, Duration::ZERO)
                }
                // The longest that a real link holds it.
                Outgoing::Linger(to, bytes) => {
                    let wait = self.clusters[self.machines[at].cluster].plan.timeout() / 16;
                    self.send_to_peer(at, to, bytes, wait);
                }
                Outgoing::Send(CONSOLE, bytes) => {
                    let process = self.machines[at].process.iter_mut();
                    process
                        .filter(|it| it.output_check.is_some())
                        .for_each(|it| it.said.push(bytes.clone()));
                }
                Outgoing::Send(Peer::Client(link), bytes) => {
                    self.send_to_actor(link.number as usize, bytes);
                }
                Outgoing::Close(link) => self.break_link(link.number as usize),
                Outgoing::Job(job) => self.queue_job(at, job),
            }
        }
        if let Some(process) = &mut self.machines[at].process {
            process.driver.environment_mut().outgoing = outgoing;
        }
    }

    fn stop_cleanly(&mut self, at: usize) -> Result<(), Failure> {
        let (now, machine) = (self.now(), &mut self.machines[at]);
        let (cluster, is_hung) = (machine.cluster, now < machine.ills.hung_until);
        if let Some(Err(error)) =
            machine.process.as_mut().filter(|_| !is_hung).map(|it| it.finish())
        {
            return self.fail(at, &error);
        }
        self.close_links(at);
        self.oracle(cluster).note(Reach::CleanStop);
        self.halt(at, Duration::ZERO);
        Ok(())
    }

    /// A node may stop only for a cause that a fault has given it.
    fn fail(&mut self, at: usize, error: &Error) -> Result<(), Failure> {
        use storage::Error::{Failed, Io};
        let Machine { cluster, id, ref name, ref ills, .. } = self.machines[at];
        let is_member = self.oracle(cluster).roster().member(id).is_some();
        let (reach, is_for_good) = match error {
            Error::Storage(Io { .. } | Failed(_)) if ills.may_fail => (Reach::DiskError, false),
            Error::Storage(error) if ills.was_full && error.is_disk_full() => {
                (Reach::DiskError, false)
            }
            Error::Storage(error) if ills.is_damaged && !matches!(error, Io { .. }) => {
                (Reach::DiskError, !error.needs_repair())
            }
            Error::Impostor(_) if ills.is_wiped => (Reach::Impostor, true),
            Error::Removed if !is_member => (Reach::Removed, true),
            _ => {
                let sentence = format!("{name} stops for no good cause: {error}");
                return Err(Failure::new("keeps-running", sentence).of(cluster));
            }
        };
        self.oracle(cluster).note(reach);
        let machine = &mut self.machines[at];
        machine.is_retired = is_for_good;
        machine.ills.may_fail = false;
        machine.disk.heal();
        self.halt(at, self.clusters[cluster].plan.timeout());
        Ok(())
    }

    /// Ends the process, if there is one. The next starts within `pause`, or when its fault ends.
    pub fn halt(&mut self, at: usize, pause: Duration) {
        let machine = &mut self.machines[at];
        let (cluster, id) = (machine.cluster, machine.id);
        self.agenda.after(machine.dice.up_to(pause), Event::Start(at));
        if machine.process.take().is_some() {
            machine.life += 1;
            machine.ills.frozen_until = Duration::ZERO;
            self.oracle(cluster).stop(id);
            self.observe_state(at);
            self.break_links_of(at);
            self.reset_uplink(at);
        }
    }
}
