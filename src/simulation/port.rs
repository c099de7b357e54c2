//! What a simulated node has in place of a socket and disk threads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;

use super::referee::Referee;
use crate::protocol::{Effect, Input, Node, NodeId, Roster};
use crate::server::{Job, World};
use crate::wire::{ClientId, Peer};

/// The link on which the run itself talks to a node. It has no delay, and never breaks.
pub(super) const CONSOLE: Peer = Peer::Client(ClientId { number: u64::MAX, operator: true });

pub(super) enum Outgoing {
    Send(Peer, Bytes),
    Linger(NodeId, Bytes),
    Close(ClientId),
    Job(Job),
}

pub(super) struct Port {
    pub referee: Rc<RefCell<Referee>>,
    /// What this turn has asked for.
    pub outgoing: Vec<Outgoing>,
    pub link_room: usize,
    /// The bytes that each client has yet to read.
    pub unread: BTreeMap<Peer, usize>,
}

impl World for Port {
    /// An empty link takes a message of any length, as a real one takes the longest.
    fn send(&mut self, peer: Peer, message: Bytes) -> bool {
        if matches!(peer, Peer::Client(_)) && peer != CONSOLE {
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
        self.outgoing.push(Outgoing::Linger(node, message));
    }

    fn room(&self, peer: Peer) -> usize {
        match self.unread.get(&peer) {
            None | Some(0) => usize::MAX / 2,
            Some(&unread) => self.link_room.saturating_sub(unread),
        }
    }

    fn close(&mut self, peer: Peer) {
        if let Peer::Client(link) = peer {
            self.outgoing.push(Outgoing::Close(link));
        }
    }

    /// A node's number is its address.
    fn set_members(&mut self, _: &Roster) {}

    fn submit(&mut self, job: Job) {
        self.outgoing.push(Outgoing::Job(job));
    }

    fn is_observing(&self) -> bool {
        true
    }

    fn observe(&mut self, node: &Node, input: Input, effects: &[Effect]) {
        self.referee.borrow_mut().step(node, input, effects);
    }
}
