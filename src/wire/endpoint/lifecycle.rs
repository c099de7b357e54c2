//! Opens and closes links.

use std::mem;
use std::net::SocketAddr;
use std::time::Duration;

use super::Endpoint;
use crate::wire::counters::Dropped;
use crate::wire::handshake::Agreed;
use crate::wire::header::{Header, READS_CLASSES, SessionId};
use crate::wire::link::Dial;
use crate::wire::opening::Answered;
use crate::wire::options::SAFE_DATAGRAM;
use crate::wire::outgoing::Outgoing;
use crate::wire::send_queue::SendQueue;
use crate::wire::session::Session;
use crate::wire::{Event, LinkId, Peer};

/// Links beyond the limit that only operators may use, so that a full node can still be managed.
const OPERATOR_RESERVE: usize = 64;

/// How many handshake datagrams and hints may wait for `transmit`.
const MAX_LOOSE: usize = 4096;

impl Endpoint {
    /// Makes or repeats a call, if the link needs one.
    pub(super) fn dial(&mut self, now: Duration, peer: Peer) {
        let (Peer::Node(id), Some(link)) = (peer, self.links.get_mut(&peer)) else {
            return;
        };
        let Some(address) = link.to_dial().filter(|_| link.dial_at <= now) else {
            return;
        };
        let down_since =
            if link.session.is_none() { *link.down_since.get_or_insert(now) } else { now };
        link.dial_at =
            now + self.options.call_interval(now.saturating_sub(down_since), self.is_relaxed);
        if link.dial.is_none() {
            self.last_session += 1;
            let unless = link.session.as_ref().map(|session| session.remote);
            // Only a lack of randomness can fail, and the next try may have some.
            let Ok(call) = self.handshaker.call(self.last_session, id, unless) else {
                return;
            };
            self.sessions.insert(call.session, peer);
            link.dial = Some(Box::new(Dial { call, started: now }));
        }
        self.repeat_call(peer, address);
    }

    fn repeat_call(&mut self, peer: Peer, to: SocketAddr) -> bool {
        let dial = self.links.get(&peer).and_then(|link| link.dial.as_ref());
        let datagram = dial.map(|dial| dial.call.datagram.clone());
        datagram.map(|datagram| self.post(to, datagram)).is_some()
    }

    pub(super) fn post(&mut self, to: SocketAddr, datagram: Vec<u8>) {
        let loose = (to, datagram);
        if self.loose.len() < MAX_LOOSE && self.loose.back() != Some(&loose) {
            self.loose.push_back(loose);
        }
    }

    pub(super) fn on_call(
        &mut self,
        now: Duration,
        from: SocketAddr,
        header: Header,
        body: &[u8],
    ) -> Result<(), Dropped> {
        let caller = self.handshaker.hear(header, body)?;
        let (greeting, own) = (&caller.greeting, self.handshaker.id);
        if greeting.from.is_some() && (greeting.to != own || greeting.from == own) {
            return Err(Dropped::Misdirected);
        }
        if let Some(session) = self.openings.find(&caller.ephemeral) {
            let answered = self.openings.get(session).ok_or(Dropped::Replay)?;
            self.post(from, answered.datagram.clone());
            return Ok(());
        }
        let unless = greeting.unless.map(u64::from_le_bytes);
        if unless.is_some_and(|session| self.sessions.contains_key(&session)) {
            return Ok(());
        }
        match greeting.from {
            // When two nodes call each other, the lower number's call wins. It is repeated to where
            // the other's came from, which may be a newer address than the one we have.
            Some(id) if own < Some(id) && self.is_calling(Peer::Node(id)) => {
                self.repeat_call(Peer::Node(id), from);
                return Ok(());
            }
            Some(_) => {}
            None => self.check_room_for_client(caller.has_node_key)?,
        }
        self.last_session += 1;
        let (ephemeral, has_node_key) = (caller.ephemeral, caller.has_node_key);
        let current = caller.greeting.from.and_then(|id| self.session(Peer::Node(id)));
        let unless = current.map(|session| session.remote);
        let (agreed, datagram) = self.handshaker.answer(caller, self.last_session, unless)?;
        self.post(from, datagram.clone());
        self.openings.insert(ephemeral, Answered { agreed, has_node_key, datagram, at: now });
        Ok(())
    }

    /// A call made only out of doubt does not count: the peer may rightly ignore it.
    fn is_calling(&self, peer: Peer) -> bool {
        let link = self.links.get(&peer);
        link.is_some_and(|link| link.dial.is_some() && link.session.is_none())
    }

    fn check_room_for_client(&self, operator: bool) -> Result<(), Dropped> {
        let limit = self.options.max_clients + if operator { OPERATOR_RESERVE } else { 0 };
        (self.clients < limit).then_some(()).ok_or(Dropped::Refused)
    }

    pub(super) fn on_answer(
        &mut self,
        now: Duration,
        from: SocketAddr,
        session: SessionId,
        body: &[u8],
    ) -> Result<(), Dropped> {
        let peer = *self.sessions.get(&session).ok_or(Dropped::Stale)?;
        let link = self.links.get_mut(&peer).ok_or(Dropped::Stale)?;
        let dial = link.dial.as_mut().filter(|dial| dial.call.session == session);
        let greeting = dial.ok_or(Dropped::Replay)?.call.hear(body)?;
        let Dial { call, started } = *link.dial.take().ok_or(Dropped::Replay)?;
        self.sessions.remove(&session);
        let current = greeting.unless.map(u64::from_le_bytes);
        if current.is_some_and(|id| id > link.newest && self.openings.get(id).is_some()) {
            // The peer has opened the link by its own call, and its first data is on the way.
            return Ok(());
        }
        let agreed = call.finish(greeting)?;
        // The winner of crossed calls also voids the calls that it has answered meanwhile.
        let wins = self.handshaker.id < agreed.node;
        let newest = if wins { self.last_session } else { session };
        self.open(now, peer, from, agreed, now.saturating_sub(started));
        if let Some(link) = self.links.get_mut(&peer)
            && let Some(session) = &mut link.session
        {
            link.newest = newest;
            session.outgoing.ping();
        }
        Ok(())
    }

    /// Opens the link of a caller that has proved that it holds the session's keys.
    pub(super) fn confirm(
        &mut self,
        now: Duration,
        from: SocketAddr,
        session: SessionId,
    ) -> Result<Peer, Dropped> {
        let answered = self.openings.take(session).ok_or(Dropped::Stale)?;
        let peer = match answered.agreed.node {
            Some(id) => Peer::Node(id),
            None => {
                let operator = answered.has_node_key;
                self.check_room_for_client(operator)?;
                self.clients += 1;
                self.last_client += 1;
                Peer::Client(LinkId { number: self.last_client, operator })
            }
        };
        let link = self.links.entry(peer).or_default();
        if session <= link.newest {
            return Err(Dropped::Stale);
        }
        link.newest = session;
        self.open(now, peer, from, answered.agreed, now.saturating_sub(answered.at));
        Ok(peer)
    }

    fn open(
        &mut self,
        now: Duration,
        peer: Peer,
        address: SocketAddr,
        agreed: Agreed,
        took: Duration,
    ) {
        let key = agreed.key;
        if self.is_open(peer) {
            self.reset(peer);
        }
        self.stop_dialling(peer);
        let reads_classes = agreed.remote & READS_CLASSES != 0;
        // A backup needs one unbroken link, which a path that shrinks would close.
        let is_operator = matches!(peer, Peer::Client(LinkId { operator: true, .. }));
        let may_probe = reads_classes && !is_operator;
        let max_datagram = if may_probe { self.options.max_datagram() } else { SAFE_DATAGRAM };
        let link = self.links.entry(peer).or_default();
        let (queue, hello) = (mem::take(&mut link.waiting), agreed.hello.clone());
        let is_between_nodes = self.handshaker.id.is_some() && agreed.node.is_some();
        let queue = if reads_classes && is_between_nodes { queue } else { queue.merged() };
        // A handshake that was repeated took longer than a round trip.
        let round_trip = took.min(self.options.patience);
        self.sessions.insert(agreed.local, peer);
        (link.waiting_since, link.down_since, link.mismatch) = (None, None, None);
        link.dial_at = link.dial_at.min(now + self.options.patience);
        let outgoing = Outgoing::new(now, queue, round_trip, max_datagram, reads_classes);
        link.session = Some(Box::new(Session::new(now, agreed, address, outgoing)));
        self.counters.links_opened += 1;
        self.events.push_back(Event::Opened { peer, address, hello, key });
        self.touch(peer);
    }

    pub(super) fn stop_dialling(&mut self, peer: Peer) {
        if let Some(link) = self.links.get_mut(&peer) {
            link.doubted = false;
            if let Some(dial) = link.dial.take() {
                self.sessions.remove(&dial.call.session);
            }
        }
    }

    pub(super) fn say_farewell(&mut self, peer: Peer) {
        let cluster = self.handshaker.tag;
        if let Some(session) = self.session_mut(peer) {
            // One for each link, so the limit on links bounds these.
            let farewell = (session.address, session.farewell(cluster));
            self.loose.push_back(farewell);
        }
    }

    /// Ends the session, if any, and drops what was queued.
    pub(super) fn reset(&mut self, peer: Peer) {
        self.stop_dialling(peer);
        let Some(link) = self.links.get_mut(&peer) else {
            return;
        };
        if link.session.is_some() || link.waiting.weight() > 0 {
            if let Some(mut session) = link.session.take() {
                self.sessions.remove(&session.local);
                self.clients -= usize::from(matches!(peer, Peer::Client(_)));
                self.counters.links_closed += 1;
                while !session.paused
                    && let Some(bytes) = session.incoming.take_message()
                {
                    self.events.push_back(Event::Message { peer, bytes });
                }
            }
            (link.waiting, link.waiting_since) = (SendQueue::default(), None);
            link.unreported += 1;
            self.events.push_back(Event::Closed { peer });
        }
        self.touch(peer);
    }
}
