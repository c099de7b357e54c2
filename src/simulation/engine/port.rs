//! What a simulated node has in place of a socket and disk threads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::datagrams::Wire;
use crate::protocol::{Effect, Input, Node, NodeId, Roster};
use crate::server::{AppJob, Applied, Batch, Done, Environment, Job, StateDone, Workers};
use crate::service::{Busy, Response};
use crate::simulation::SimDisk;
use crate::simulation::checks::oracle::Oracle;
use crate::simulation::{Failure, Reach};
use crate::wire::{Class, LinkId, MAX_MESSAGE, MIN_PACKET, Peer, PublicKey, codec};

/// The link on which the run itself talks to a node. It has no delay, and never breaks.
pub const CONSOLE: Peer = Peer::Client(LinkId { number: u64::MAX, operator: true });

pub enum Outgoing {
    Send(Peer, Bytes),
    Linger(NodeId, Bytes),
    Close(LinkId),
    Job(Job),
}

pub struct Port {
    pub oracle: Rc<RefCell<Oracle>>,
    pub workers: Workers<SimDisk>,
    /// What this turn has asked for.
    pub outgoing: Vec<Outgoing>,
    /// None if the run carries whole messages between nodes.
    pub wire: Option<Wire>,
    pub link_room: usize,
    /// The bytes that each client has yet to read.
    pub unread: BTreeMap<Peer, usize>,
    /// Those whose calls it answers.
    pub named_clients: Vec<PublicKey>,
}

impl Port {
    /// A real link would refuse such a message for ever.
    fn check_length(&self, message: &Bytes) {
        if message.len() > MAX_MESSAGE {
            let sentence = format!("no link can carry a message of {} bytes", message.len());
            self.oracle.borrow_mut().fail(Failure::new("keeps-running", sentence));
        }
    }
}

impl Environment for Port {
    /// An empty link takes a message of any length, as a real one takes the longest.
    fn send(&mut self, peer: Peer, class: Class, message: Bytes) -> bool {
        self.check_length(&message);
        if let (Peer::Node(_), Some(wire)) = (peer, &mut self.wire) {
            let is_long = message.len() > 10 * MIN_PACKET;
            self.oracle.borrow_mut().tally(Reach::LongMessage, is_long.into());
            return wire.endpoint.send(peer, class, message).is_ok();
        }
        if matches!(peer, Peer::Client(_)) && peer != CONSOLE {
            let refusal = (message.len() < 16).then(|| codec::decode(&message));
            if let Some(Ok(Response::Refused { why: Busy::Overloaded, .. })) = refusal {
                self.oracle.borrow_mut().note(Reach::RefusedOverloaded);
            }
            let unread = self.unread.entry(peer).or_default();
            if *unread > 0 && *unread + message.len() > self.link_room {
                return false;
            }
            *unread += message.len();
        }
        self.outgoing.push(Outgoing::Send(peer, message));
        true
    }

    fn send_lingering(&mut self, node: NodeId, message: Bytes) {
        match &mut self.wire {
            Some(wire) => drop(wire.endpoint.send_lingering(Peer::Node(node), message)),
            None => self.outgoing.push(Outgoing::Linger(node, message)),
        }
    }

    fn room(&self, peer: Peer, class: Class) -> usize {
        if let (Peer::Node(_), Some(wire)) = (peer, &self.wire) {
            return wire.endpoint.room(peer, class);
        }
        match self.unread.get(&peer) {
            None | Some(0) => MAX_MESSAGE,
            Some(&unread) => self.link_room.saturating_sub(unread),
        }
    }

    fn is_backlogged(&self, node: NodeId) -> bool {
        self.wire.as_ref().is_some_and(|wire| wire.endpoint.is_backlogged(node))
    }

    fn poll_backlog(&mut self, node: NodeId) -> Option<usize> {
        self.wire.as_mut()?.endpoint.poll_backlog(node)
    }

    fn bulk_heard_at(&self, node: NodeId) -> Option<Duration> {
        self.wire.as_ref()?.endpoint.bulk_heard_at(node)
    }

    fn close(&mut self, peer: Peer) {
        match (peer, &mut self.wire) {
            (Peer::Client(link), _) => self.outgoing.push(Outgoing::Close(link)),
            (Peer::Node(_), Some(wire)) => wire.endpoint.close(peer),
            (Peer::Node(_), None) => {}
        }
    }

    fn set_members(&mut self, roster: &Roster) {
        self.wire.iter_mut().for_each(|wire| wire.set_members(roster));
    }

    fn set_named_clients(&mut self, keys: Vec<PublicKey>) {
        self.named_clients = keys;
    }

    fn submit(&mut self, job: Job) {
        self.outgoing.push(Outgoing::Job(job));
    }

    fn apply_now(&mut self, batch: Batch) -> Option<Applied> {
        match self.workers.perform(Job::App(AppJob::Apply(batch)), || false) {
            Ok(Done::State(StateDone::Applied(applied))) => Some(*applied),
            _ => unreachable!("a batch touches no disk"),
        }
    }

    fn is_observing(&self) -> bool {
        true
    }

    fn observe(&mut self, node: &Node, input: Input, effects: &[Effect]) {
        self.oracle.borrow_mut().step(node, input, effects);
    }
}
