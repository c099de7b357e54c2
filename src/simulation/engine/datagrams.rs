//! Runs the real link layer between nodes, over paths that have a bandwidth and a buffer.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::ControlFlow;
use std::time::Duration;

use bytes::Bytes;

use super::machine::Arrival;
use super::world::World;
use crate::protocol::{NodeId, NodeSet, Roster};
use crate::simulation::Reach;
use crate::wire::{Counters, Endpoint, Event, Identity, Key, Options};

/// What a path holds waiting, in bytes. It drops what comes beyond that.
const BUFFER: u64 = 16 << 10;

/// One process's end of its links to the other nodes.
pub struct Wire {
    pub endpoint: Endpoint,
    members: NodeSet,
    /// Those that are already in the run's counts.
    counted: Counters,
}

/// No socket ever has it: the port is the node's number.
fn address(node: NodeId) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 1 + u16::from(node.number())).into()
}

fn node_at(address: SocketAddr) -> NodeId {
    NodeId::new((address.port() - 1) as u8)
}

impl Wire {
    pub fn new(id: NodeId, timeout: Duration) -> Self {
        let [node_keys, client_keys] = [1, 2].map(|byte| Key::from_bytes([byte; 32]).into());
        let options = Options::new([0; 16], Identity::Node { id, node_keys, client_keys }, timeout);
        let options = Options { max_packet: 1500, ..options };
        let (members, counted) = (NodeSet::EMPTY, Counters::default());
        Self { endpoint: Endpoint::new(options), members, counted }
    }

    pub fn set_members(&mut self, roster: &Roster) {
        let before = std::mem::replace(&mut self.members, roster.everyone());
        before.minus(self.members).iter().for_each(|gone| self.endpoint.forget_peer(gone));
        self.members.iter().for_each(|id| self.endpoint.set_peer(id, address(id)));
    }

    pub fn receive(&mut self, now: Duration, from: NodeId, datagram: &[u8]) {
        self.endpoint.receive(now, address(from), datagram);
    }

    pub fn next_arrival(&mut self) -> Option<Arrival> {
        Some(match self.endpoint.poll_event()? {
            Event::Opened { peer, .. } => Arrival::Opened(peer, [0; 8]),
            Event::Message { peer, bytes } => Arrival::Message(peer, bytes),
            Event::Closed { peer } => Arrival::Closed(peer),
        })
    }
}

impl World<'_> {
    /// Sends all that a machine's endpoint has due.
    pub fn transmit(&mut self, at: usize) {
        let (now, machine) = (self.now(), &mut self.machines[at]);
        let (cluster, Some(process)) = (machine.cluster, &mut machine.process) else { return };
        let Some(wire) = &mut process.driver.environment_mut().wire else { return };
        let mut datagrams = Vec::new();
        wire.endpoint.transmit(process.clock.read(now), |run| {
            datagrams.extend(run.datagrams().map(|it| (run.to, Bytes::copy_from_slice(it))));
            ControlFlow::Continue(())
        });
        let counters = wire.endpoint.counters();
        let before = std::mem::replace(&mut wire.counted, counters);
        {
            let oracle = &mut self.oracle(cluster);
            oracle.tally(Reach::Datagram, datagrams.len() as u64);
            oracle.tally(Reach::Retransmit, counters.retransmits - before.retransmits);
            oracle.tally(Reach::LinkClosed, counters.links_closed - before.links_closed);
        }
        for (to, datagram) in datagrams {
            self.send_datagram(at, node_at(to), datagram);
        }
    }

    /// A node that stops cleanly tells its peers.
    pub fn close_links(&mut self, at: usize) {
        let process = self.machines[at].process.as_mut();
        if let Some(wire) = process.and_then(|it| it.driver.environment_mut().wire.as_mut()) {
            wire.endpoint.close_all();
            self.transmit(at);
        }
    }

    fn send_datagram(&mut self, at: usize, to: NodeId, datagram: Bytes) {
        let (now, sender) = (self.now(), &mut self.machines[at]);
        let (cluster, from) = (sender.cluster, sender.id);
        let bandwidth = self.network.weather.bandwidth.expect("only then is there a wire");
        let time_for = |bytes: u64| Duration::from_micros(bytes * 1_000_000 / bandwidth);
        let busy_until = sender.paths_busy_until.entry(to).or_default();
        if *busy_until > now + time_for(BUFFER) {
            return self.oracle(cluster).note(Reach::BufferOverflow);
        }
        *busy_until = now.max(*busy_until) + time_for(datagram.len() as u64);
        let wait = *busy_until - now;
        if let Some(&to) = self.clusters[cluster].machines.get(&to) {
            let wait = wait + self.network.stall(self.machines[to].place, None, now);
            self.carry(at, to, wait, || Arrival::Datagram(from, datagram.clone()));
        }
    }
}
