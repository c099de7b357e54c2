//! Carries messages: between nodes in any order, and on a client's link in order until it breaks.

use std::time::Duration;

use bytes::Bytes;

use super::machine::{Arrival, Machine};
use super::world::{Event, World};
use crate::protocol::{NodeId, NodeSet};
use crate::simulation::plan::traffic::Label;
use crate::simulation::{Identity, Withholding};
use crate::wire::{LinkId, Peer};

pub struct Link {
    pub runner: usize,
    pub machine: usize,
    /// Which of the machine's processes it leads to.
    pub life: u32,
    /// Nothing more is carried, though the ends may not know that yet.
    is_broken: bool,
    /// When the last message in each direction arrives.
    at_node: Duration,
    at_actor: Duration,
}

pub fn peer(link: usize) -> Peer {
    Peer::Client(LinkId { number: link as u64, operator: false })
}

impl World<'_> {
    pub fn send_to_peer(&mut self, at: usize, to: NodeId, bytes: Bytes, wait: Duration) {
        let Machine { cluster, id, .. } = self.machines[at];
        let Some(&to) = self.clusters[cluster].machines.get(&to) else { return };
        let network = &self.network;
        if network.weather.withholding != Withholding::default() || !network.stalls.is_empty() {
            let label = Label::of_message(&bytes);
            let stall = network.stall(self.machines[to].place, Some(label.kind), self.now());
            if self.withhold_message(at, to, label, &bytes) {
                return;
            }
            if !stall.is_zero() {
                let arrival = Arrival::Message(Peer::Node(id), bytes);
                return self.agenda.after(stall, Event::Arrive(to, arrival));
            }
        }
        self.carry(at, to, wait, || Arrival::Message(Peer::Node(id), bytes.clone()));
    }

    /// Takes a message or a datagram from one machine to another, once, twice or not at all.
    pub fn carry(&mut self, at: usize, to: usize, wait: Duration, arrival: impl Fn() -> Arrival) {
        let (now, there) = (self.now(), self.machines[to].place);
        let sender = &mut self.machines[at];
        let Some(delay) = self.network.delay(sender.place, there, now, &mut sender.dice) else {
            return;
        };
        if sender.dice.percent(self.network.weather.duplicates) {
            let lateness = sender.dice.up_to(self.network.weather.lateness);
            self.agenda.after(wait + delay + lateness, Event::Arrive(to, arrival()));
        }
        self.agenda.after(wait + delay, Event::Arrive(to, arrival()));
    }

    /// Tells each node which of its links to the others have opened or closed, unless its own
    /// link layer finds that out.
    pub fn relink(&mut self, cluster: usize) {
        if self.network.weather.bandwidth.is_some() {
            return;
        }
        let (now, machines) = (self.now(), &self.clusters[cluster].machines);
        for &at in machines.values() {
            let here = self.machines[at].place;
            let is_linked = |&(_, &other): &(&NodeId, &usize)| {
                let peer = &self.machines[other];
                other != at
                    && peer.process.is_some()
                    && self.network.can_link(here, peer.place, now)
            };
            let linked: NodeSet = machines.iter().filter(is_linked).map(|(&id, _)| id).collect();
            let Some(process) = &mut self.machines[at].process else { continue };
            let before = std::mem::replace(&mut process.linked, linked);
            let closed = before.minus(linked).iter().map(Peer::Node).map(Arrival::Closed);
            let opened =
                linked.minus(before).iter().map(|id| Arrival::Opened(Peer::Node(id), [0; 8]));
            closed.chain(opened).for_each(|news| self.agenda.at(now, Event::Arrive(at, news)));
        }
    }

    /// None if the node cannot be reached now.
    pub fn dial(&mut self, runner: usize, node: NodeId) -> Option<usize> {
        let (now, caller) = (self.now(), &self.actors[runner]);
        let machine = *self.clusters[caller.cluster()].machines.get(&node)?;
        let callee = &self.machines[machine];
        let can_link = |_: &_| self.network.can_link(caller.place(), callee.place, now);
        let port = callee.process.as_ref().filter(can_link)?.driver.environment();
        let key = match caller.identity() {
            Identity::Named(key) => Some(port.named_clients.contains(&key).then_some(key)?),
            Identity::Default | Identity::Operator => None,
        };
        let (link, life, hello) = (self.links.len(), callee.life, caller.client().0);
        self.links.push(Link {
            runner,
            machine,
            life,
            is_broken: false,
            at_node: now,
            at_actor: now,
        });
        let named = |key| Arrival::OpenedNamed(peer(link), hello, key);
        self.send_to_node(link, key.map_or(Arrival::Opened(peer(link), hello), named));
        Some(link)
    }

    pub fn send_to_node(&mut self, link: usize, arrival: Arrival) {
        if let Some(time) = self.arrival_time(link) {
            let link = &mut self.links[link];
            link.at_node = link.at_node.max(time);
            self.agenda.at(link.at_node, Event::Arrive(link.machine, arrival));
        }
    }

    pub fn send_to_actor(&mut self, link: usize, bytes: Bytes) {
        if let Some(time) = self.arrival_time(link) {
            let at_actor = &mut self.links[link].at_actor;
            *at_actor = time.max(*at_actor);
            self.agenda.at(*at_actor, Event::ToActor(link, Some(bytes)));
        }
    }

    /// A lost message is sent again a little later, and now and then the link gives up.
    fn arrival_time(&mut self, link: usize) -> Option<Duration> {
        let Link { runner, machine, is_broken: false, .. } = self.links[link] else {
            return None;
        };
        let (now, there) = (self.now(), self.machines[machine].place);
        let runner = &mut self.actors[runner];
        let (here, dice) = (runner.place(), runner.dice());
        let mut time = now;
        while self.network.can_link(here, there, now) {
            match self.network.delay(here, there, now, dice) {
                Some(delay) => return Some(time + delay),
                None if dice.percent(90) => time += self.network.weather.far * 3,
                None => break,
            }
        }
        self.break_link(link);
        None
    }

    /// Each end finds out in its own time, after what is already on its way.
    pub fn break_link(&mut self, at: usize) {
        let now = self.now();
        let Some(link) = self.links.get_mut(at).filter(|link| !link.is_broken) else { return };
        link.is_broken = true;
        let runner = &mut self.actors[link.runner];
        let timeout = self.clusters[runner.cluster()].plan.timeout();
        let mut noticed = |last: Duration| last.max(now + runner.dice().up_to(timeout));
        let closed = Event::Arrive(link.machine, Arrival::Closed(peer(at)));
        self.agenda.at(noticed(link.at_node), closed);
        self.agenda.at(noticed(link.at_actor), Event::ToActor(at, None));
    }

    pub fn break_links_of(&mut self, at: usize) {
        let open = self.actors.iter().flat_map(|runner| runner.links());
        let own: Vec<usize> = open.filter(|&link| self.links[link].machine == at).collect();
        own.into_iter().for_each(|link| self.break_link(link));
        // A link never outlives its process, however soon the next one starts.
        let (now, id, cluster) = (self.now(), self.machines[at].id, self.machines[at].cluster);
        for &other in self.clusters[cluster].machines.values() {
            if let Some(process) = &mut self.machines[other].process
                && process.linked.contains(id)
            {
                process.linked = process.linked.without(id);
                self.agenda.at(now, Event::Arrive(other, Arrival::Closed(Peer::Node(id))));
            }
        }
    }
}
