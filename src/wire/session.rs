//! One handshake's worth of traffic: seals and opens frames, and decides when to acknowledge.

use std::net::SocketAddr;
use std::time::Duration;

use snow::StatelessTransportState;

use super::budget::Budget;
use super::counters::Dropped;
use super::frame::{self, Ack, Body, SEALING, Segment};
use super::handshake::Agreed;
use super::header::{ClusterTag, DATA_HEADER, Header, SessionId};
use super::incoming::Incoming;
use super::outgoing::Outgoing;
use super::parity::Group;
use super::replay::ReplayWindow;
use super::{Class, Counters, Options, Peer};

/// How long acknowledgements stay prompt after a loss, so that the next is repaired sooner.
const WARY: Duration = Duration::from_secs(5);

/// A client tests its link every 10 s, so one that is silent for this long has gone.
const CLIENT_SILENCE: Duration = Duration::from_secs(35);

pub struct Session {
    pub local: SessionId,
    pub remote: SessionId,
    pub address: SocketAddr,
    pub outgoing: Outgoing,
    pub incoming: Incoming,
    /// The owner takes no messages for now.
    pub paused: bool,
    /// The last new segment found no room.
    refusing: bool,
    /// The peer may believe that we are busy.
    said_busy: bool,
    cipher: StatelessTransportState,
    replay: ReplayWindow,
    group: Group,
    /// The last packet number used. It is the nonce, so it only ever rises.
    packet: u64,
    /// When the newest packet came.
    heard: Duration,
    bulk_heard: Option<Duration>,
    prompt_until: Duration,
    /// When the deadlines were last acted on.
    checked: Duration,
    ack_at: Option<Duration>,
}

/// A data datagram that has proved authentic.
pub struct Opened<'a> {
    packet: u64,
    ack: Ack,
    pub body: Body<'a>,
}

pub fn open<'a>(
    cipher: &StatelessTransportState,
    packet: u64,
    datagram: &[u8],
    plain: &'a mut [u8],
) -> Result<Opened<'a>, Dropped> {
    if datagram.len() > plain.len() {
        return Err(Dropped::Garbage);
    }
    let (header, sealed) = datagram.split_at(DATA_HEADER);
    let length = cipher.read_message_with_additional_data(packet, header, sealed, plain)?;
    let (ack, body) = frame::read(&plain[..length])?;
    Ok(Opened { packet, ack, body })
}

impl Session {
    pub fn new(now: Duration, agreed: Agreed, address: SocketAddr, outgoing: Outgoing) -> Self {
        Self {
            local: agreed.local,
            remote: agreed.remote,
            address,
            outgoing,
            incoming: Incoming::default(),
            paused: false,
            refusing: false,
            said_busy: false,
            cipher: agreed.cipher,
            replay: ReplayWindow::default(),
            group: Group::default(),
            packet: 0,
            heard: now,
            bulk_heard: None,
            prompt_until: Duration::ZERO,
            checked: now,
            ack_at: None,
        }
    }

    pub fn cipher(&self) -> &StatelessTransportState {
        &self.cipher
    }

    pub fn bulk_heard_at(&self) -> Option<Duration> {
        self.bulk_heard
    }

    pub fn resume(&mut self) {
        self.paused = false;
        // A segment, unlike a bare acknowledgement, is repeated until it arrives.
        if std::mem::take(&mut self.said_busy) {
            self.outgoing.ping();
        }
    }

    pub fn receive(
        &mut self,
        now: Duration,
        (peer, from): (Peer, SocketAddr),
        opened: &Opened<'_>,
        budget: &mut Budget,
        options: &Options,
    ) -> Result<(), Dropped> {
        let newest = self.replay.newest();
        if !self.replay.admit(opened.packet) {
            return Err(Dropped::Replay);
        }
        if opened.packet > newest + 1 {
            self.prompt_until = now + WARY;
        }
        if opened.packet > newest {
            (self.heard, self.address) = (now, from);
            let received = match opened.body {
                Body::Received(bitmap) => Some(bitmap),
                Body::Segment(_) | Body::Parity(_) | Body::Close => None,
            };
            self.outgoing.acknowledge(now, opened.ack, received);
        }
        let rebuilt;
        let segment = match opened.body {
            Body::Segment(segment) => {
                segment.grouped.into_iter().for_each(|it| self.group.add(segment.number, it));
                Some(segment)
            }
            Body::Parity(parity) => {
                rebuilt = self.group.rebuild(parity);
                rebuilt
                    .as_ref()
                    .and_then(|(number, it)| Segment::with_classes(*number, true, it).ok())
            }
            Body::Received(_) | Body::Close => None,
        };
        if let Some(segment @ Segment { number, urgent, pieces, .. }) = &segment {
            let (number, length) = (*number, pieces.iter().map(|piece| piece.len()).sum());
            let is_wanted = self.incoming.wants(number);
            if is_wanted {
                let is_admitted = budget.admits(now, peer, &self.incoming, number, length);
                // Room for a later, empty segment says nothing of the one that was refused.
                self.refusing &= length == 0 && number > self.incoming.next();
                self.refusing |= !is_admitted;
                if is_admitted {
                    self.incoming.insert(segment);
                    if !pieces[Class::Bulk as usize].is_empty() {
                        self.bulk_heard = Some(now);
                    }
                }
            }
            let is_routine =
                is_wanted && !self.refusing && !self.paused && !self.incoming.has_gaps();
            let may_wait = is_routine && !urgent && self.prompt_until <= now;
            let due = if may_wait { now + options.ack_delay() } else { now };
            self.ack_at = Some(self.ack_at.map_or(due, |at| at.min(due)));
        }
        Ok(())
    }

    /// Writes the next frame that is due, if any.
    pub fn write(
        &mut self,
        now: Duration,
        is_first: bool,
        options: &Options,
        counters: &mut Counters,
        out: &mut Vec<u8>,
    ) -> bool {
        if self.outgoing.is_lingering()
            && *self.ack_at.get_or_insert(now + options.ack_delay()) <= now
        {
            self.outgoing.stop_lingering();
        }
        let ack = self.ack(now);
        self.said_busy |= ack.busy;
        if let Some(is_repeat) = self.outgoing.write(now, (self.packet + 1, is_first), ack, out) {
            counters.retransmits += u64::from(is_repeat);
            // A frame with a segment has no room to list gaps, so they still need their own.
            self.ack_at.take_if(|_| !ack.gaps);
            return true;
        }
        let is_due = self.ack_at.take_if(|at| *at <= now).is_some();
        if is_due {
            frame::write_received(ack, out);
            self.incoming.write_bitmap(out);
        }
        is_due
    }

    fn ack(&self, now: Duration) -> Ack {
        Ack {
            next: self.incoming.next(),
            newest: self.replay.newest(),
            delay: now.saturating_sub(self.heard),
            gaps: self.incoming.has_gaps(),
            busy: self.paused || self.refusing,
            prompt: now < self.prompt_until,
        }
    }

    /// Puts the frame's datagram at the start of `out`, and returns its length.
    pub fn seal(&mut self, cluster: ClusterTag, frame: &[u8], out: &mut [u8]) -> usize {
        self.packet += 1;
        let (header, body) = out.split_at_mut(DATA_HEADER);
        let (session, packet) = (self.remote, self.packet);
        Header::Data { session, packet }.write(cluster, &mut *header);
        let sealed = self.cipher.write_message_with_additional_data(packet, header, frame, body);
        DATA_HEADER + sealed.expect("the buffer has room for a datagram")
    }

    /// The datagram that tells the peer that the session is over.
    pub fn farewell(&mut self, cluster: ClusterTag) -> Vec<u8> {
        let mut frame = Vec::new();
        frame::write_close(self.ack(self.heard), &mut frame);
        let mut datagram = vec![0; SEALING + frame.len()];
        self.seal(cluster, &frame, &mut datagram);
        datagram
    }

    /// When the session has failed, unless something comes first.
    fn fails_at(&self, peer: Peer, options: &Options) -> Option<Duration> {
        match (self.outgoing.waiting_since(), peer) {
            (Some(since), _) => Some(since + options.give_up),
            (None, Peer::Client(_)) => Some(self.heard + CLIENT_SILENCE),
            (None, Peer::Node(_)) => None,
        }
    }

    fn keepalive_at(&self, peer: Peer, options: &Options) -> Option<Duration> {
        let is_idle = self.outgoing.waiting_since().is_none();
        (is_idle && matches!(peer, Peer::Node(_))).then(|| self.heard + options.keepalive)
    }

    /// Since when a client has left messages in the budget that all clients share.
    fn held_since(&self, peer: Peer) -> Option<Duration> {
        self.outgoing.held_since().filter(|_| matches!(peer, Peer::Client(_)))
    }

    pub fn deadline(&self, peer: Peer, options: &Options) -> Option<Duration> {
        let deadlines = [
            self.ack_at,
            self.outgoing.deadline(options),
            self.keepalive_at(peer, options),
            self.fails_at(peer, options),
            self.held_since(peer).map(|since| since.max(self.checked) + options.give_up),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Acts on the deadlines that have passed. Returns whether the session lives on.
    pub fn expire(
        &mut self,
        now: Duration,
        peer: Peer,
        budget: &Budget,
        options: &Options,
    ) -> bool {
        let has_passed = |deadline: Option<Duration>| deadline.is_some_and(|at| at <= now);
        let is_hoarding = budget.is_crowded()
            && has_passed(self.held_since(peer).map(|since| since + options.give_up));
        if is_hoarding || has_passed(self.fails_at(peer, options)) {
            return false;
        }
        self.checked = now;
        if has_passed(self.keepalive_at(peer, options)) {
            self.outgoing.ping();
        }
        self.outgoing.expire(now, options);
        true
    }
}
