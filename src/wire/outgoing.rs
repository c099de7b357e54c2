//! The sending half of a session: cuts the streams into segments, and repeats those that are lost.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use super::backlog::Backlog;
use super::frame::{
    self, Ack, CLASSES_HEADER, GROUP_HEADER, Grouped, SEALING, SEGMENT_HEADER, SPAN,
};
use super::mtu::Mtu;
use super::options::SAFE_DATAGRAM;
use super::pacer::Pacer;
use super::parity::{GROUP, Group};
use super::round_trip::RoundTrip;
use super::send_queue::{IDLE_SLOTS, Piece, SendQueue};
use super::window::Window;
use super::{Class, Options};

/// A packet is lost once one this much later has come.
const REORDERING: u64 = 3;

/// A prompt acknowledgement is asked for after this many bytes, or a quarter of the window. Fewer
/// wait for a reply.
const ACK_EVERY: usize = 16 * SAFE_DATAGRAM;

/// What control may have in flight beyond the window, and the segments kept for it.
const CONTROL_BYTES: usize = 8 * SAFE_DATAGRAM;
const CONTROL_SEGMENTS: u64 = 128;

/// Larger packets are tried only when this many segments wait, and would gain by them.
const WORTH_PROBING: usize = 8;

/// Over a shorter round trip, a repeat costs less than parity would.
const WORTH_PARITY: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Flying { packet: u64 },
    Lost,
    Received,
}

struct Segment {
    pieces: [Piece; 3],
    control_number: u64,
    /// The length of its datagram, without padding.
    datagram: usize,
    state: State,
}

impl Segment {
    fn has_control(&self) -> bool {
        self.pieces[Class::Control as usize].length > 0
    }
}

#[derive(Clone, Copy)]
struct Sent {
    packet: u64,
    segment: u64,
    at: Duration,
}

/// What the next frame is to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Repeat(u64),
    Data,
    Control,
    /// An empty segment, in a datagram that is padded to this length.
    Empty(usize),
}

pub struct Outgoing {
    queue: SendQueue,
    round_trip: RoundTrip,
    window: Window,
    pacer: Pacer,
    mtu: Mtu,
    backlog: Backlog,
    /// The segments since the last parity. None if the peer cannot read that.
    group: Option<Group>,
    /// A packet was lost with no queue to explain it, and the peer has seen losses ever since.
    is_lossy: bool,
    /// An empty segment is due, if no other goes.
    ping: bool,
    /// All that is unsent may wait.
    lingering: bool,
    /// From the first that the peer lacks, whose number is `first`.
    segments: VecDeque<Segment>,
    first: u64,
    /// How many segments have held control.
    control_segments: u64,
    /// Packets whose fate is unknown, oldest first.
    sent: VecDeque<Sent>,
    lost: VecDeque<u64>,
    /// These four count bytes.
    in_flight: usize,
    unreceived_replication: usize,
    since_urgent: usize,
    burst: usize,
    /// The newest packet of which the peer has given a full account.
    accounted: u64,
    peer_prompt: bool,
    last_sent: Duration,
    retry_due: bool,
    retries: u32,
    /// When the peer last took a segment, had none to take, or said that it was busy.
    progress: Duration,
    /// When the peer became busy.
    busy_since: Option<Duration>,
}

impl Outgoing {
    pub fn new(
        now: Duration,
        queue: SendQueue,
        round_trip: Duration,
        max_datagram: usize,
        reads_parity: bool,
    ) -> Self {
        Self {
            queue,
            round_trip: RoundTrip::new(round_trip),
            window: Window::new(now),
            pacer: Pacer::default(),
            mtu: Mtu::new(max_datagram),
            backlog: Backlog::default(),
            group: reads_parity.then(Group::default),
            is_lossy: false,
            ping: false,
            lingering: false,
            segments: VecDeque::new(),
            first: 0,
            control_segments: 0,
            sent: VecDeque::new(),
            lost: VecDeque::new(),
            in_flight: 0,
            unreceived_replication: 0,
            since_urgent: 0,
            burst: 0,
            accounted: 0,
            peer_prompt: false,
            last_sent: Duration::ZERO,
            retry_due: false,
            retries: 0,
            progress: Duration::ZERO,
            busy_since: None,
        }
    }

    pub fn queue(&self) -> &SendQueue {
        &self.queue
    }

    pub fn mtu(&self) -> &Mtu {
        &self.mtu
    }

    pub fn round_trip(&self) -> Duration {
        self.round_trip.smooth()
    }

    pub fn is_backlogged(&self) -> bool {
        self.backlog.exists()
    }

    pub fn poll_backlog(&mut self) -> Option<usize> {
        self.backlog.poll().filter(|_| self.queue.has_classes())
    }

    pub fn push(&mut self, class: Class, message: Bytes, may_linger: bool) {
        self.lingering = may_linger && (self.lingering || self.queue.unsent() == 0);
        self.queue.push(class, message);
    }

    pub fn is_lingering(&self) -> bool {
        self.lingering
    }

    pub fn stop_lingering(&mut self) {
        self.lingering = false;
    }

    /// Makes a segment go soon, though there be nothing to send.
    pub fn ping(&mut self) {
        (self.ping, self.lingering) = (true, false);
    }

    /// Since when a segment has waited with no progress.
    pub fn waiting_since(&self) -> Option<Duration> {
        (!self.segments.is_empty()).then_some(self.progress)
    }

    /// Since when messages have been held back because the peer asked for that.
    pub fn held_since(&self) -> Option<Duration> {
        self.busy_since.filter(|_| self.queue.weight() > 0)
    }

    /// Writes the next segment's frame, if one may go now. Returns whether it is a repeat. Only the
    /// first of a run may be a probe, which is longer than the rest.
    pub fn write(
        &mut self,
        now: Duration,
        (packet, is_first): (u64, bool),
        ack: Ack,
        out: &mut Vec<u8>,
    ) -> Option<bool> {
        if self.write_parity(now, packet, ack, out) {
            return Some(false);
        }
        let Some(next) = self.choose(now, is_first) else {
            self.burst = 0;
            let unsent = self.queue.unsent_of(Class::Replication);
            self.backlog
                .update(if self.lingering { 0 } else { unsent }, self.unreceived_replication);
            return None;
        };
        let was_pinging = self.ping;
        let is_grouped = matches!(next, Next::Data | Next::Control) && self.wants_parity();
        let (number, is_repeat) = match next {
            Next::Repeat(number) => (number, true),
            _ => (self.cut(now, next, is_grouped), false),
        };
        let segment = &mut self.segments[(number - self.first) as usize];
        self.in_flight += if segment.state == State::Lost { segment.datagram } else { 0 };
        // A faulty peer may ask again for one that it has acknowledged, which must not count twice.
        if segment.state != State::Received {
            segment.state = State::Flying { packet };
        }
        self.pacer.on_sent(segment.datagram);
        self.burst += segment.datagram;
        self.since_urgent += segment.datagram;
        let ack_every = ACK_EVERY.min(self.window.limit() / 4);
        let urgent = next != Next::Data
            || was_pinging
            || self.burst.max(self.since_urgent.min(self.in_flight)) >= ack_every
            || self.in_flight >= self.window.limit();
        if urgent {
            self.since_urgent = 0;
        }
        let padded = if let Next::Empty(length @ 1..) = next { Some(length) } else { None };
        let lengths = segment.pieces.map(|piece| piece.length);
        let has_classes = padded.is_some() || is_grouped || frame::needs_classes(lengths);
        let classes = has_classes.then_some((segment.control_number, lengths));
        let group = self.group.as_mut().filter(|_| is_grouped);
        let place = group.as_ref().map(|group| group.place_for(number));
        frame::write_segment(ack, number, urgent, place, classes, out);
        self.queue.read(&segment.pieces, !is_repeat, out);
        if let Some((group, place)) = group.zip(place) {
            group.add(number, Grouped { place, bytes: &out[SEGMENT_HEADER + GROUP_HEADER..] });
        }
        if let Some(length) = padded {
            out.resize(length - SEALING, 0);
        }
        self.sent.push_back(Sent { packet, segment: number, at: now });
        self.last_sent = now;
        Some(is_repeat)
    }

    /// On a full path it would only add to the load, and hide the losses that the window must see.
    fn wants_parity(&self) -> bool {
        self.is_lossy
            && self.group.is_some()
            && self.round_trip.smooth() >= WORTH_PARITY
            && !self.window.has_queue()
    }

    /// It is due after a whole group, and after the last segment of a burst.
    fn write_parity(&mut self, now: Duration, packet: u64, ack: Ack, out: &mut Vec<u8>) -> bool {
        let least = if self.queue.unsent() == 0 || self.lingering { 1 } else { GROUP };
        let Some(group) = self.group.as_mut().filter(|it| it.count() >= least) else {
            return false;
        };
        frame::write_parity(ack, std::mem::take(group).parity(), out);
        self.pacer.on_sent(SEALING + out.len());
        // It holds no segment, but the peer may time the round trip by it.
        self.sent.push_back(Sent { packet, segment: u64::MAX, at: now });
        true
    }

    fn choose(&mut self, now: Duration, is_first: bool) -> Option<Next> {
        if std::mem::take(&mut self.retry_due) && !self.segments.is_empty() {
            self.mtu.end_probe(now, self.first);
            return Some(Next::Repeat(self.first));
        }
        self.pacer.rest();
        let free = SPAN - self.segments.len() as u64;
        let is_testing_path = self.ping && self.mtu.is_suspected();
        let has_data = self.queue.unsent() > 0 && !self.lingering && !is_testing_path;
        if self.busy_since.is_none() && (has_data || !self.lost.is_empty()) {
            let (limit, pace) = (self.window.limit(), self.window.pace());
            if self.in_flight < limit && self.pacer.allows(now, pace, self.round_trip.smooth()) {
                if let Some(number) = self.next_lost(|_| true) {
                    return Some(Next::Repeat(number));
                }
                if has_data && free > CONTROL_SEGMENTS {
                    let may_probe =
                        is_first && self.queue.unsent() > WORTH_PROBING * self.mtu.datagram();
                    let number = self.first + self.segments.len() as u64;
                    let probe = may_probe.then(|| self.mtu.start_probe(now, number)).flatten();
                    return Some(probe.map_or(Next::Data, Next::Empty));
                }
            } else {
                self.window.on_limit();
            }
            if self.in_flight < self.window.size() + CONTROL_BYTES {
                if let Some(number) = self.next_lost(Segment::has_control) {
                    return Some(Next::Repeat(number));
                } else if has_data && self.queue.unsent_of(Class::Control) > 0 && free > 0 {
                    return Some(Next::Control);
                }
            }
        }
        (self.ping && free > 0).then_some(Next::Empty(0))
    }

    fn next_lost(&mut self, may_go: fn(&Segment) -> bool) -> Option<u64> {
        while let Some(&number) = self.lost.front() {
            match self.segment(number).filter(|segment| segment.state == State::Lost) {
                Some(segment) => return may_go(segment).then(|| self.lost.pop_front())?,
                None => self.lost.pop_front(),
            };
        }
        None
    }

    /// Makes a new segment, and gives its number.
    fn cut(&mut self, now: Duration, next: Next, is_grouped: bool) -> u64 {
        if self.segments.is_empty() {
            self.progress = now;
        }
        let number = self.first + self.segments.len() as u64;
        let mut header = SEALING + SEGMENT_HEADER;
        let room = if let Next::Empty(_) = next { 0 } else { self.mtu.datagram() - header };
        let mut pieces = self.queue.cut(number, room, next == Next::Control);
        if is_grouped || frame::needs_classes(pieces.map(|piece| piece.length)) {
            let more = CLASSES_HEADER + usize::from(is_grouped) * GROUP_HEADER;
            header += more;
            pieces = self.queue.cut(number, room - more, next == Next::Control);
        }
        let [control, replication, bulk] = pieces.map(|piece| piece.length);
        let (control_number, datagram) =
            (self.control_segments, header + control + replication + bulk);
        self.control_segments += u64::from(control > 0);
        self.unreceived_replication += replication;
        self.segments.push_back(Segment { pieces, control_number, datagram, state: State::Lost });
        self.ping = false;
        number
    }

    fn segment(&mut self, number: u64) -> Option<&mut Segment> {
        self.segments.get_mut(number.checked_sub(self.first)? as usize)
    }

    /// Takes in the peer's latest state. `received` is its bitmap, if the frame had room for it.
    pub fn acknowledge(&mut self, now: Duration, ack: Ack, received: Option<&[u8]>) {
        let Some(done) =
            ack.next.checked_sub(self.first).filter(|&done| done <= self.segments.len() as u64)
        else {
            return;
        };
        if ack.busy && ack.newest > self.accounted {
            self.progress = now;
        }
        self.busy_since = ack.busy.then(|| self.busy_since.unwrap_or(now));
        self.peer_prompt = ack.prompt;
        self.is_lossy &= ack.prompt;
        if (received.is_some() || !ack.gaps) && ack.newest > self.accounted {
            self.accounted = ack.newest;
            self.measure(now, ack);
        }
        self.mark_received(now, done as usize, received.unwrap_or_default());
        self.release(done as usize);
        self.find_losses(now);
    }

    fn measure(&mut self, now: Duration, ack: Ack) {
        if let Ok(place) = self.sent.binary_search_by_key(&ack.newest, |sent| sent.packet) {
            let sample = now.saturating_sub(self.sent[place].at).saturating_sub(ack.delay);
            self.round_trip.sample(sample);
            let newest = self.sent[self.sent.len() - 1].packet;
            self.window.on_sample(now, (ack.newest, newest), sample, self.mtu.datagram());
        }
    }

    fn mark_received(&mut self, now: Duration, done: usize, bitmap: &[u8]) {
        let in_flight = self.in_flight;
        // The first bit is that of the segment which the peer says that it lacks.
        let has_bit = |bit: usize| bit > 0 && bitmap[bit / 8] >> (bit % 8) & 1 == 1;
        let described = self.segments.iter_mut().take(done + bitmap.len() * 8);
        for (place, segment) in described.enumerate() {
            if segment.state != State::Received && (place < done || has_bit(place - done)) {
                self.in_flight -= if segment.state == State::Lost { 0 } else { segment.datagram };
                segment.state = State::Received;
                let replication = segment.pieces[Class::Replication as usize].length;
                self.unreceived_replication -= replication;
                self.backlog.on_received(replication);
                self.mtu.on_received(self.first + place as u64, segment.datagram);
                (self.retries, self.progress) = (0, now);
            }
        }
        if let bytes @ 1.. = in_flight - self.in_flight {
            self.window.on_received(bytes, self.mtu.datagram());
        }
    }

    fn release(&mut self, count: usize) {
        if count == 0 {
            return;
        }
        self.segments.drain(..count);
        self.first += count as u64;
        self.queue.release(self.segments.front().map(|segment| &segment.pieces));
        if self.segments.is_empty() {
            self.lost.clear();
            self.lost.shrink_to(IDLE_SLOTS);
            self.segments.shrink_to(IDLE_SLOTS);
        }
    }

    fn find_losses(&mut self, now: Duration) {
        while let Some(&Sent { packet, segment: number, at }) = self.sent.front() {
            let is_flying = |segment: &&mut Segment| segment.state == State::Flying { packet };
            if let Some(bytes) = self.segment(number).filter(is_flying).map(|it| it.datagram) {
                let is_lost = packet + REORDERING <= self.accounted
                    || packet <= self.accounted && at + self.round_trip.overtaken() <= now;
                if !is_lost {
                    return;
                }
                self.segments[(number - self.first) as usize].state = State::Lost;
                self.in_flight -= bytes;
                // All later control waits for it at the receiver.
                match self.segments[(number - self.first) as usize].has_control() {
                    true => self.lost.push_front(number),
                    false => self.lost.push_back(number),
                }
                if !self.mtu.end_probe(now, number) {
                    self.is_lossy |= !self.window.has_queue();
                    self.window.on_lost(bytes, self.mtu.datagram());
                }
                if number == self.first {
                    self.test_path(true);
                }
            }
            self.sent.pop_front();
        }
        self.sent.shrink_to(IDLE_SLOTS);
    }

    /// A peer that is busy drops what it has no room for, which is no fault of the path.
    fn test_path(&mut self, was_overtaken: bool) {
        if let Some(oldest) = self.segments.front().filter(|_| self.busy_since.is_none())
            && self.mtu.on_repeat(oldest.datagram, was_overtaken)
        {
            self.retry_due = true;
            self.ping();
        }
    }

    /// When the last packets, or their acknowledgement, must be taken for lost.
    fn retry_at(&self, options: &Options) -> Option<Duration> {
        self.segments.front()?;
        let mut wait = self.round_trip.overdue();
        if self.since_urgent > 0 && !self.peer_prompt {
            wait += options.ack_delay() + options.ack_delay() / 4;
        }
        let backed_off = wait.saturating_mul(1 << self.retries.min(16));
        let longest = if self.retries == 0 { wait } else { options.patience };
        Some(self.last_sent + backed_off.min(longest))
    }

    pub fn deadline(&self, options: &Options) -> Option<Duration> {
        let overtaken = self.sent.front().filter(|sent| sent.packet <= self.accounted);
        let lost_at = overtaken.map(|sent| sent.at + self.round_trip.overtaken());
        [lost_at, self.retry_at(options), self.pacer.deadline()].into_iter().flatten().min()
    }

    pub fn expire(&mut self, now: Duration, options: &Options) {
        self.find_losses(now);
        if self.retry_at(options).is_some_and(|at| at <= now) {
            self.retry_due = true;
            let oldest = self.segments[0].state;
            self.test_path(matches!(oldest, State::Flying { packet } if packet < self.accounted));
            self.retries = self.retries.saturating_add(1);
        }
    }
}
