//! Runs an actor: its clock, its links and its turns.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;

use super::agenda::OwnClock;
use super::links::peer;
use super::machine::Arrival;
use super::network::Place;
use super::port::CONSOLE;
use super::world::{Event, World};
use crate::protocol::{NodeId, NodeSet};
use crate::service::ClientId;
use crate::simulation::plan::pipeline::routes;
use crate::simulation::{Actor, Birth, Cast, Dice, Failure, Identity, Scene};
use crate::wire::codec;

pub struct ActorRunner<'a> {
    cast: Cow<'a, Cast>,
    /// The machine whose links to its upstream it holds, if that is its part.
    host: Option<usize>,
    place: Place,
    dice: Dice,
    client: ClientId,
    /// None between a death and the next birth.
    actor: Option<Box<dyn Actor>>,
    clock: OwnClock,
    links: BTreeMap<NodeId, usize>,
    inbox: Vec<(usize, Option<Bytes>)>,
    /// It is frozen or dead until then.
    idle_until: Duration,
    wake_at: Duration,
}

impl ActorRunner<'_> {
    pub fn name(&self) -> &str {
        &self.cast.name
    }

    pub fn cluster(&self) -> usize {
        self.cast.cluster
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn client(&self) -> ClientId {
        self.client
    }

    pub fn identity(&self) -> Identity {
        self.actor.as_ref().map_or(Identity::Default, |actor| actor.identity())
    }

    pub fn dice(&mut self) -> &mut Dice {
        &mut self.dice
    }

    pub fn links(&self) -> impl Iterator<Item = usize> {
        self.links.values().copied()
    }

    pub fn freeze(&mut self, until: Duration) {
        self.idle_until = self.idle_until.max(until);
    }

    pub fn move_to(&mut self, host: usize, place: Place) {
        (self.host, self.place) = (Some(host), place);
    }
}

impl<'a> World<'a> {
    pub fn add_actor(&mut self, cast: Cow<'a, Cast>) {
        let at = self.actors.len();
        let mut dice = Dice::new(self.plan.seed, 2 + at as u64);
        self.actors.push(ActorRunner {
            place: self.network.add_place(&cast.site),
            cast,
            host: None,
            client: ClientId([0; 8]),
            actor: None,
            clock: OwnClock::new(Duration::ZERO, 0, &mut dice),
            dice,
            links: BTreeMap::new(),
            inbox: Vec::new(),
            idle_until: Duration::ZERO,
            wake_at: Duration::MAX,
        });
        self.wake_actor_by(at, Duration::ZERO);
    }

    pub fn kill_actor(&mut self, at: usize, until: Duration) {
        let runner = &mut self.actors[at];
        (runner.actor, runner.idle_until) = (None, until);
        runner.inbox.clear();
        std::mem::take(&mut runner.links).into_values().for_each(|link| self.break_link(link));
        self.wake_actor_by(at, until);
    }

    /// A client that knows only replaced members needs a new cluster file, as a real one would.
    pub fn restart_if_stranded(&mut self, at: usize, members: NodeSet) {
        let known = self.with_scene(at, |actor, _| actor.conversation().routes().everyone());
        if known.is_some_and(|known| known.intersection(members).is_empty()) {
            self.kill_actor(at, self.now());
        }
    }

    pub fn reach_actor(&mut self, link: usize, message: Option<Bytes>) -> Result<(), Failure> {
        let at = self.links[link].runner;
        self.actors[at].inbox.push((link, message));
        self.act(at)
    }

    pub fn wake_actor(&mut self, at: usize) -> Result<(), Failure> {
        if self.actors[at].wake_at != self.now() {
            return Ok(());
        }
        self.actors[at].wake_at = Duration::MAX;
        self.act(at)
    }

    pub fn wake_actor_by(&mut self, at: usize, time: Duration) {
        let time = time.max(self.now());
        if time < self.actors[at].wake_at {
            self.actors[at].wake_at = time;
            self.agenda.at(time, Event::WakeActor(at));
        }
    }

    pub fn is_content(&mut self, at: usize) -> bool {
        self.with_scene(at, |actor, scene| actor.is_content(scene)).unwrap_or(false)
    }

    fn with_scene<T>(
        &mut self,
        at: usize,
        f: impl FnOnce(&mut dyn Actor, &mut Scene) -> T,
    ) -> Option<T> {
        let (true_time, is_calm) = (self.now(), self.is_calm());
        let ActorRunner { cast, actor, clock, dice, .. } = &mut self.actors[at];
        let oracle = &mut self.clusters[cast.cluster].oracle.borrow_mut();
        let now = clock.read(true_time);
        let scene =
            &mut Scene { now, true_time, is_calm, dice, restart: false, clock: *clock, oracle };
        Some(f(actor.as_deref_mut()?, scene))
    }

    pub fn act(&mut self, at: usize) -> Result<(), Failure> {
        let (now, ActorRunner { cast, idle_until, .. }) = (self.now(), &self.actors[at]);
        let (cluster, timeout) = (cast.cluster, self.clusters[cast.cluster].plan.timeout());
        if now < *idle_until {
            self.wake_actor_by(at, *idle_until);
            return Ok(());
        }
        if self.actors[at].actor.is_none() {
            self.give_birth(at);
        }
        self.read_inbox(at).map_err(|failure| failure.of(cluster))?;
        let is_linked = self.keep_links(at);
        // Sending may itself decide something, such as that a reading has failed.
        for _ in 0..2 {
            let turned =
                self.with_scene(at, |actor, scene| actor.turn(scene).map(|()| scene.restart));
            if turned.transpose().map_err(|failure| failure.of(cluster))? == Some(true) {
                self.kill_actor(at, now + timeout / 4);
                return Ok(());
            }
            self.send_requests(at);
        }
        if let Some(machine) = self.actors[at].host {
            self.pass_news(machine);
        }
        let ActorRunner { actor: Some(actor), clock, .. } = &mut self.actors[at] else {
            return Ok(());
        };
        let own = actor.deadline().into_iter().chain(actor.conversation().deadline());
        let redial = (!is_linked).then_some(now + timeout / 2);
        if let Some(due) = own.map(|due| clock.when(due)).chain(redial).min() {
            self.wake_actor_by(at, due);
        }
        Ok(())
    }

    fn give_birth(&mut self, at: usize) {
        let (now, runner) = (self.now(), &mut self.actors[at]);
        let cluster = &self.clusters[runner.cast.cluster];
        runner.client = ClientId(runner.dice.any().to_le_bytes());
        runner.clock = OwnClock::new(now, runner.cast.drift, &mut runner.dice);
        runner.actor = Some((runner.cast.make)(Birth {
            client: runner.client,
            routes: routes(&cluster.oracle.borrow().roster()),
            timeout: cluster.plan.timeout(),
            keeps_all: cluster.plan.setup.retain.is_none(),
        }));
    }

    fn read_inbox(&mut self, at: usize) -> Result<(), Failure> {
        let now = self.now();
        let ActorRunner { actor: Some(actor), client, clock, links, inbox, .. } =
            &mut self.actors[at]
        else {
            return Ok(());
        };
        for (link, message) in inbox.drain(..) {
            let machine = &mut self.machines[self.links[link].machine];
            if links.get(&machine.id) != Some(&link) {
                continue;
            }
            let Some(bytes) = message else {
                links.remove(&machine.id);
                actor.conversation().link_reset(machine.id);
                continue;
            };
            let unreadable =
                |why| Failure::new("keeps-running", format!("a response is bad: {why}"));
            let response = codec::decode(&bytes).map_err(unreadable)?;
            self.clusters[machine.cluster].oracle.borrow().received(*client, &response)?;
            actor.conversation().receive(clock.read(now), machine.id, response);
            if let Some(port) = machine.process.as_mut().map(|it| it.driver.environment_mut())
                && let Some(unread) = port.unread.get_mut(&peer(link))
            {
                if *unread > port.link_room / 4 {
                    self.agenda.at(now, Event::Arrive(self.links[link].machine, Arrival::Room));
                }
                *unread -= bytes.len();
            }
        }
        Ok(())
    }

    /// Whether it now has a link to every member that it knows of.
    fn keep_links(&mut self, at: usize) -> bool {
        let ActorRunner { actor: Some(actor), links, .. } = &mut self.actors[at] else {
            return true;
        };
        let wanted = actor.conversation().routes().everyone();
        let linked: NodeSet = links.keys().copied().collect();
        let mut is_linked = true;
        for node in wanted.minus(linked).union(linked.minus(wanted)).iter() {
            if let Some(link) = self.actors[at].links.remove(&node) {
                self.break_link(link);
            } else if let Some(link) = self.dial(at, node) {
                self.actors[at].links.insert(node, link);
            } else {
                is_linked = false;
                continue;
            }
            self.with_scene(at, |actor, _| actor.conversation().link_reset(node));
        }
        is_linked
    }

    fn send_requests(&mut self, at: usize) {
        let next = |actor: &mut dyn Actor, scene: &mut Scene| {
            actor.conversation().next_request(scene.now, &|_| true)
        };
        while let Some((node, request)) = self.with_scene(at, next).flatten() {
            if let Some(&link) = self.actors[at].links.get(&node) {
                let is_operator = self.actors[at].identity() == Identity::Operator;
                let from = if is_operator { CONSOLE } else { peer(link) };
                self.send_to_node(link, Arrival::Message(from, codec::encode(&request)));
            }
        }
    }
}
