//! One party's links: what its owner calls. It has no socket and no clock.

mod lifecycle;
mod paths;
mod receive;
mod transmit;

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::time::Duration;

use ahash::AHashMap;
use bytes::Bytes;

use super::budget::Budget;
use super::handshake::Handshaker;
use super::header::{READS_CLASSES, SessionId};
use super::link::Link;
use super::opening::Openings;
use super::session::Session;
use super::{Class, Counters, Event, MAX_HELLO, MAX_MESSAGE, MAX_PACKET, Options, Peer, SendError};
use crate::protocol::NodeId;

/// Authenticated, encrypted, reliable and ordered message links over datagrams.
///
/// Each turn, the owner passes what has come to [`receive`](Self::receive), handles every
/// [`poll_event`](Self::poll_event), [`send`](Self::send)s, calls [`transmit`](Self::transmit), and
/// sleeps until [`next_deadline`](Self::next_deadline). Time is any clock that never goes back.
///
/// Keys and session ids are random, but nothing else depends on them: the same calls give the same
/// events, and datagrams of the same lengths at the same times.
pub struct Endpoint {
    options: Options,
    handshaker: Handshaker,
    links: AHashMap<Peer, Link>,
    /// The owners of the sessions in use, and of the calls being made.
    sessions: AHashMap<SessionId, Peer>,
    openings: Openings,
    last_session: SessionId,
    last_client: u64,
    clients: usize,
    budget: Budget,
    /// Only links in these three lists are ever visited, so idle ones cost nothing.
    deadlines: BTreeSet<(Duration, Peer)>,
    active: VecDeque<Peer>,
    readable: VecDeque<Peer>,
    events: VecDeque<Event>,
    /// Datagrams that belong to no session.
    loose: VecDeque<(SocketAddr, Vec<u8>)>,
    counters: Counters,
    is_relaxed: bool,
    is_superseded: bool,
    challenge: Option<super::superseded_proof::Challenge>,
    /// Scratch space: a datagram once opened, a frame to seal, and a run of datagrams.
    plain: Vec<u8>,
    frame: Vec<u8>,
    run: Vec<u8>,
}

impl Endpoint {
    /// # Panics
    /// If the hello is longer than [`MAX_HELLO`].
    pub fn new(options: Options) -> Self {
        assert!(options.hello.len() <= MAX_HELLO, "the hello is too long");
        Self {
            handshaker: Handshaker::new(&options),
            links: AHashMap::new(),
            sessions: AHashMap::new(),
            openings: Openings::default(),
            // A random start, so that no id of an earlier process means anything to this one.
            last_session: READS_CLASSES | RandomState::new().hash_one(0) >> 2,
            last_client: 0,
            clients: 0,
            budget: Budget::new(&options),
            deadlines: BTreeSet::new(),
            active: VecDeque::new(),
            readable: VecDeque::new(),
            events: VecDeque::new(),
            loose: VecDeque::new(),
            counters: Counters::default(),
            is_relaxed: false,
            is_superseded: false,
            challenge: None,
            plain: vec![0; MAX_PACKET],
            frame: Vec::new(),
            run: Vec::new(),
            options,
        }
    }

    /// Whether it has had proof that another cluster has taken the place of its own.
    pub fn is_superseded(&self) -> bool {
        self.is_superseded
    }

    /// From now on it answers the calls of these named clients, and of no others.
    pub fn set_named_clients(&mut self, keys: Vec<super::PublicKey>) {
        self.handshaker.set_named_clients(keys);
    }

    /// Keeps a link to this node open from now on. A node's own id is ignored.
    pub fn set_peer(&mut self, id: NodeId, address: SocketAddr) {
        if self.handshaker.id == Some(id) {
            return;
        }
        let link = self.links.entry(Peer::Node(id)).or_default();
        if link.wanted.replace(address) != Some(address) {
            link.doubted = link.session.as_ref().is_some_and(|session| session.address != address);
            (link.dial_at, link.down_since) = (Duration::ZERO, None);
            self.touch(Peer::Node(id));
        }
    }

    /// Closes the link to this node, and calls it no more. It may still call us.
    pub fn forget_peer(&mut self, id: NodeId) {
        if let Some(link) = self.links.get_mut(&Peer::Node(id)) {
            link.wanted = None;
            self.close(Peer::Node(id));
        }
    }

    /// Drops what is queued, tells the peer, and reports [`Event::Closed`]. A node that was given
    /// to [`set_peer`](Self::set_peer) is then called again.
    pub fn close(&mut self, peer: Peer) {
        self.say_farewell(peer);
        self.reset(peer);
    }

    /// Closes every link for good. One more [`transmit`](Self::transmit) tells the peers.
    pub fn close_all(&mut self) {
        self.links.values_mut().for_each(|link| link.wanted = None);
        let peers: BTreeSet<Peer> = self.links.keys().copied().collect();
        peers.into_iter().for_each(|peer| self.close(peer));
    }

    /// Queues a message, which is not copied until it is sealed. It arrives after all earlier ones
    /// of its class, and all earlier control. A client's link has one order for all classes.
    pub fn send(&mut self, peer: Peer, class: Class, message: Bytes) -> Result<(), SendError> {
        self.enqueue(peer, class, message, false)
    }

    /// Like [`send`](Self::send), for control that waits for the next datagram to the peer, which
    /// goes no later than a delayed acknowledgement would.
    pub fn send_lingering(&mut self, peer: Peer, message: Bytes) -> Result<(), SendError> {
        self.enqueue(peer, Class::Control, message, true)
    }

    fn enqueue(
        &mut self,
        peer: Peer,
        class: Class,
        message: Bytes,
        may_linger: bool,
    ) -> Result<(), SendError> {
        if message.len() > MAX_MESSAGE {
            return Err(SendError::TooLong);
        }
        let link = self.links.get_mut(&peer).filter(|link| link.takes_messages());
        let link = link.ok_or(SendError::NoLink)?;
        if message.len().max(1) > self.budget.room(peer, link.queue(), class) {
            return Err(SendError::Full);
        }
        match &mut link.session {
            Some(session) => session.outgoing.push(class, message, may_linger),
            None => link.waiting.push(class, message),
        }
        let holds = link.usage();
        self.budget.charge(peer, &mut link.charged, holds);
        enlist(&mut self.active, &mut link.is_active, peer);
        Ok(())
    }

    /// The longest message that [`send`](Self::send) would take now, or 0 if none.
    pub fn room(&self, peer: Peer, class: Class) -> usize {
        let link = self.links.get(&peer).filter(|link| link.takes_messages());
        link.map_or(0, |link| self.budget.room(peer, link.queue(), class))
    }

    /// The bytes sent to the peer that it has yet to acknowledge, with a few more for each message.
    pub fn queued(&self, peer: Peer) -> usize {
        self.links.get(&peer).map_or(0, |link| link.queue().weight())
    }

    /// Whether replication is waiting for the path to this node.
    pub fn is_backlogged(&self, node: NodeId) -> bool {
        self.session(Peer::Node(node)).is_some_and(|session| session.outgoing.is_backlogged())
    }

    /// If it is, and control can pass it: the bytes of it that the node has taken since the last
    /// call, or 0 if the backlog has begun since then.
    pub fn poll_backlog(&mut self, node: NodeId) -> Option<usize> {
        self.session_mut(Peer::Node(node))?.outgoing.poll_backlog()
    }

    /// When the last new bytes of bulk came from this node.
    pub fn bulk_heard_at(&self, node: NodeId) -> Option<Duration> {
        self.session(Peer::Node(node))?.bulk_heard_at()
    }

    /// Reports no more messages from the peer, and makes it stop sending, until
    /// [`resume`](Self::resume) or until the link closes. Messages to it still flow.
    pub fn pause(&mut self, peer: Peer) {
        if let Some(session) = self.session_mut(peer) {
            session.paused = true;
        }
    }

    pub fn resume(&mut self, peer: Peer) {
        if let Some(session) = self.session_mut(peer)
            && session.paused
        {
            session.resume();
            self.touch(peer);
        }
    }

    /// The next event. Links take turns, a message at a time.
    pub fn poll_event(&mut self) -> Option<Event> {
        if let Some(event) = self.events.pop_front() {
            if let Event::Closed { peer } = event
                && let Some(link) = self.links.get_mut(&peer)
            {
                link.unreported -= 1;
                enlist(&mut self.active, &mut link.is_active, peer);
            }
            return Some(event);
        }
        while let Some(peer) = self.readable.pop_front() {
            if let Some(bytes) = self.take_message(peer) {
                return Some(Event::Message { peer, bytes });
            }
        }
        None
    }

    /// When [`transmit`](Self::transmit) or [`poll_event`](Self::poll_event) next has work.
    /// It may be in the past.
    pub fn next_deadline(&self) -> Option<Duration> {
        let has_events = !self.events.is_empty() || !self.readable.is_empty();
        if self.active.is_empty() && self.loose.is_empty() && !has_events {
            self.deadlines.first().map(|&(at, _)| at)
        } else {
            Some(Duration::ZERO)
        }
    }

    pub fn is_open(&self, peer: Peer) -> bool {
        self.session(peer).is_some()
    }

    pub fn round_trip(&self, peer: Peer) -> Option<Duration> {
        Some(self.session(peer)?.outgoing.round_trip())
    }

    /// How many clients have a link.
    pub fn clients(&self) -> usize {
        self.clients
    }

    /// The bytes that client links hold, in both directions.
    pub fn client_bytes(&self) -> usize {
        self.budget.used()
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    fn session(&self, peer: Peer) -> Option<&Session> {
        self.links.get(&peer)?.session.as_deref()
    }

    fn session_mut(&mut self, peer: Peer) -> Option<&mut Session> {
        self.links.get_mut(&peer)?.session.as_deref_mut()
    }

    fn take_message(&mut self, peer: Peer) -> Option<Bytes> {
        let link = self.links.get_mut(&peer)?;
        link.is_readable = false;
        let session = link.session.as_mut().filter(|session| !session.paused)?;
        let message = session.incoming.take_message()?;
        if session.incoming.has_message() {
            enlist(&mut self.readable, &mut link.is_readable, peer);
        }
        let holds = link.usage();
        self.budget.charge(peer, &mut link.charged, holds);
        self.budget.message_taken(peer);
        Some(message)
    }

    /// Brings the budget and the lists up to date with a link that has changed.
    fn touch(&mut self, peer: Peer) {
        let Some(link) = self.links.get_mut(&peer) else {
            return;
        };
        let holds = link.usage();
        self.budget.charge(peer, &mut link.charged, holds);
        enlist(&mut self.active, &mut link.is_active, peer);
        if link
            .session
            .as_ref()
            .is_some_and(|session| !session.paused && session.incoming.has_message())
        {
            enlist(&mut self.readable, &mut link.is_readable, peer);
        }
    }
}

fn enlist(list: &mut VecDeque<Peer>, is_listed: &mut bool, peer: Peer) {
    if !std::mem::replace(is_listed, true) {
        list.push_back(peer);
    }
}
