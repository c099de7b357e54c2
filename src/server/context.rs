//! What every part of a node is given: the time, the core, and the ways out.

use std::time::Duration;

use bytes::Bytes;

use super::admission::{self, Admission, Barred, EntryClass, Pressure};
use super::peers::PeerMessage;
use super::timers::Timers;
use super::{Clock, Environment, Job, Setup};
use crate::protocol::{
    Durable, Effect, Envelope, Event, Index, Input, Log, Node, NodeId, NodeSet, Order, Reads, Role,
    Time, Timer,
};
use crate::service::{Busy, Response};
use crate::wire::{Class, LinkId, Peer, codec};

/// The effects of a step wait here, and the driver routes them once the part has returned.
pub struct Context<E: ?Sized = dyn Environment> {
    setup: Setup,
    clock: Clock,
    node: Node,
    reads: Reads,
    effects: Vec<Effect>,
    timers: Timers,
    admission: Admission,
    linked: NodeSet,
    /// What the core was told last, so that it is told only of changes.
    told_time: Time,
    told_health: (u32, bool),
    is_in_batch: bool,
    environment: E,
}

impl<E: Environment> Context<E> {
    /// No earlier run of the node may have had `random`.
    pub fn new(setup: Setup, clock: Clock, durable: Durable, random: u64, environment: E) -> Self {
        let mut effects = Vec::new();
        let node =
            Node::restart(setup.id, setup.incarnation, durable, &setup.settings, &mut effects);
        Self {
            setup,
            clock,
            node,
            reads: Reads::new(random),
            effects,
            timers: Timers::default(),
            admission: Admission::default(),
            linked: NodeSet::EMPTY,
            told_time: Time::ZERO,
            told_health: (0, false),
            is_in_batch: false,
            environment,
        }
    }
}

/// What a part may read.
impl<E: Environment + ?Sized> Context<E> {
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn timeout(&self) -> Duration {
        self.setup.settings.timeout
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn now(&self) -> Duration {
        self.clock.now
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn log(&self) -> &Log {
        self.node.log()
    }

    pub fn is_sequencer(&self) -> bool {
        self.node.role() == Role::Sequencer
    }

    /// The nodes to which it has a link, members or not.
    pub fn linked(&self) -> NodeSet {
        self.linked
    }

    pub fn linked_members(&self) -> NodeSet {
        self.linked.intersection(self.node.roster().everyone())
    }

    /// Whether a member was last seen to run release 0.1.0. To wait for word from every member would
    /// stop a cluster in which one has been down since this node started.
    pub fn has_released_member(&self) -> bool {
        let released = self.environment.released();
        !released.is_empty() && !released.intersection(self.node.roster().everyone()).is_empty()
    }

    pub fn environment(&self) -> &E {
        &self.environment
    }

    pub fn may_propose(&self, class: EntryClass) -> Result<(), Barred> {
        self.admission.check(class, &self.node, &self.setup)
    }

    /// Why it would refuse a message even as the sequencer.
    pub fn busy(&self) -> Option<Busy> {
        self.admission.busy(EntryClass::Message, &self.node, &self.setup)
    }
}

/// What a part may do.
impl<E: Environment + ?Sized> Context<E> {
    /// The one door into the log.
    pub fn propose(&mut self, class: EntryClass, command: Bytes) -> Result<(), Barred> {
        admission::check_length(&command)?;
        self.may_propose(class)?;
        let before = self.log().backlog();
        self.step(Input::Propose(command));
        let log = self.node.log();
        self.admission.note(class, log.last().index, log.backlog() - before);
        Ok(())
    }

    /// For a command of the node's own making, once it has seen that there is room.
    pub fn propose_own(&mut self, class: EntryClass, command: Bytes) {
        let size = command.len();
        if self.propose(class, command) == Err(Barred::TooLong) {
            tracing::error!(size, "left out of the log a command that is longer than any message");
        }
    }

    pub fn give_order(&mut self, order: Order) -> Result<(), Barred> {
        admission::check_labels(&order)?;
        let before = self.effects.len();
        self.step(Input::Order(order));
        self.effects[before..].iter().try_for_each(|effect| match effect {
            Effect::Report(Event::Refused(refusal)) => Err(Barred::ByCore(*refusal)),
            _ => Ok(()),
        })
    }

    pub fn step(&mut self, input: Input) {
        // Only a sequencer stamps entries, and a follower cannot become one in a single step.
        if self.node.role() != Role::Follower && self.told_time != self.clock.wall() {
            self.told_time = self.clock.wall();
            self.step(Input::Clock(self.told_time));
        }
        self.is_in_batch = !matches!(input, Input::BatchEnd);
        let observed = self.environment.is_observing().then(|| input.clone());
        let before = self.effects.len();
        self.node.step(&self.setup.settings, input, &mut self.effects);
        if let Some(input) = observed {
            self.environment.observe(&self.node, input, &self.effects[before..]);
        }
    }

    /// Opens a round for the reads that have come so far. See [`Reads`].
    pub fn begin_read(&mut self) {
        self.effects.extend(self.reads.begin(&self.node));
    }

    pub fn probe_again(&mut self) {
        self.effects.extend(self.reads.ask(&self.node));
    }

    pub fn on_log_end(&mut self, mail: &Envelope) {
        self.reads.on_message(mail);
    }

    /// The entry from which on the oldest round's reads may be answered, if it has become fresh.
    pub fn take_fresh_read(&mut self) -> Option<Index> {
        self.reads.take_fresh(&self.node).map(|txid| txid.index)
    }

    /// A frozen node's results are of another history, and say nothing of its peers'.
    pub fn tell(&mut self, peer: NodeId, message: &PeerMessage) {
        if !self.node.is_frozen() {
            self.environment.send(Peer::Node(peer), message.class(), message.encode());
        }
    }

    /// Like [`Self::tell`], for control that may wait for another message to travel with.
    pub fn tell_soon(&mut self, peer: NodeId, message: &PeerMessage) {
        if !self.node.is_frozen() {
            self.environment.send_lingering(peer, message.encode());
        }
    }

    /// Whether the client's link had room for it.
    pub fn offer(&mut self, link: LinkId, response: &Response) -> bool {
        self.environment.send(Peer::Client(link), Class::Control, codec::encode(response))
    }

    /// A client that does not read loses its link, and asks again for whatever it missed.
    pub fn respond(&mut self, link: LinkId, response: &Response) {
        if !self.offer(link, response) {
            self.close(link);
        }
    }

    pub fn deny(&mut self, link: LinkId, why: impl Into<String>) {
        self.respond(link, &Response::Denied(why.into()));
    }

    /// The longest response that the client's link would take now.
    pub fn room(&self, link: LinkId) -> usize {
        self.environment.room(Peer::Client(link), Class::Control)
    }

    pub fn close(&mut self, link: LinkId) {
        self.environment.close(Peer::Client(link));
    }

    pub fn submit(&mut self, job: impl Into<Job>) {
        self.environment.submit(job.into());
    }

    pub fn environment_mut(&mut self) -> &mut E {
        &mut self.environment
    }
}

/// What only the driver does.
impl<E: Environment + ?Sized> Context<E> {
    pub fn set_clock(&mut self, clock: Clock) {
        self.clock = clock;
    }

    pub fn set_linked(&mut self, peer: NodeId, is_open: bool) {
        self.linked = if is_open { self.linked.with(peer) } else { self.linked.without(peer) };
        // A peer with a shorter timeout may just have come, and would not wait for the next one.
        if is_open && self.environment.shorter_timeout().is_some() {
            self.timers.set(Timer::Heartbeat, self.clock.now);
        }
    }

    pub fn set_pressure(&mut self, pressure: Pressure) {
        self.admission.update(pressure, &self.node);
    }

    pub fn set_health(&mut self, faults: u32, is_aside: bool) {
        let told = std::mem::replace(&mut self.told_health, (faults, is_aside));
        if told.0 != faults {
            self.step(Input::Faults(faults));
        }
        if told.1 != is_aside {
            self.step(Input::StandAside(is_aside));
        }
    }

    pub fn set_timer(&mut self, timer: Timer, after: Duration) {
        let pace = self.environment.shorter_timeout().filter(|_| timer == Timer::Heartbeat);
        self.timers.set(timer, self.clock.now + pace.map_or(after, |it| it / 4));
    }

    /// Whether one was due.
    pub fn fire_timer(&mut self) -> bool {
        let Some(timer) = self.timers.take_due(self.clock.now) else { return false };
        if timer == Timer::Heartbeat {
            for peer in self.linked.iter() {
                if let Some(taken) = self.environment.poll_backlog(peer) {
                    self.step(Input::Congested { peer, taken });
                }
            }
        }
        self.step(Input::Timer(timer));
        true
    }

    pub fn end_batch(&mut self) {
        if self.is_in_batch {
            self.step(Input::BatchEnd);
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.timers.next_deadline()
    }

    /// The flush takes longest, so it comes first.
    pub fn take_effects(&mut self, into: &mut Vec<Effect>) {
        std::mem::swap(&mut self.effects, into);
        into.sort_by_key(|effect| !matches!(effect, Effect::Flush(_)));
    }
}
