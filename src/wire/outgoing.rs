//! The sending half of a session: cuts the stream into segments, and repeats those that are lost.

use std::collections::VecDeque;
use std::time::Duration;

use super::Options;
use super::black_hole::BlackHole;
use super::frame::{self, Ack, Body, SPAN};
use super::round_trip::RoundTrip;
use super::send_queue::{Cursor, IDLE_SLOTS, SendQueue};
use super::window::Window;

/// A packet is lost once one this much later has come.
const REORDERING: u64 = 3;

/// A prompt acknowledgement is asked for after this many segments. Fewer wait for a reply.
const ACK_EVERY: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Flying { packet: u64 },
    Lost,
    Received,
}

struct Segment {
    start: Cursor,
    length: usize,
    state: State,
}

#[derive(Clone, Copy)]
struct Sent {
    packet: u64,
    segment: u64,
    at: Duration,
}

pub struct Outgoing {
    pub queue: SendQueue,
    pub round_trip: RoundTrip,
    pub black_hole: BlackHole,
    /// An empty segment is due, if no other goes.
    pub ping: bool,
    /// All that is unsent may wait.
    pub lingering: bool,
    window: Window,
    segment_bytes: usize,
    unsent: Cursor,
    /// From the first that the peer lacks, whose number is `first`.
    segments: VecDeque<Segment>,
    first: u64,
    /// Packets whose fate is unknown, oldest first.
    sent: VecDeque<Sent>,
    lost: VecDeque<u64>,
    in_flight: usize,
    /// The newest packet of which the peer has given a full account.
    accounted: u64,
    peer_prompt: bool,
    since_urgent: usize,
    burst: usize,
    last_sent: Duration,
    probe_due: bool,
    probes: u32,
    /// When the peer last took a segment, had none to take, or said that it was busy.
    progress: Duration,
    /// When the peer became busy.
    busy_since: Option<Duration>,
}

impl Outgoing {
    pub fn new(
        queue: SendQueue,
        round_trip: RoundTrip,
        black_hole: BlackHole,
        segment_bytes: usize,
    ) -> Self {
        Self {
            queue,
            round_trip,
            black_hole,
            ping: false,
            lingering: false,
            window: Window::new(segment_bytes),
            segment_bytes,
            unsent: Cursor::default(),
            segments: VecDeque::new(),
            first: 0,
            sent: VecDeque::new(),
            lost: VecDeque::new(),
            in_flight: 0,
            accounted: 0,
            busy_since: None,
            peer_prompt: false,
            since_urgent: 0,
            burst: 0,
            last_sent: Duration::ZERO,
            probe_due: false,
            probes: 0,
            progress: Duration::ZERO,
        }
    }

    /// Since when a segment has waited with no progress.
    pub fn waiting_since(&self) -> Option<Duration> {
        (!self.segments.is_empty()).then_some(self.progress)
    }

    /// Since when messages have been held back because the peer asked for that.
    pub fn held_since(&self) -> Option<Duration> {
        self.busy_since.filter(|_| self.queue.weight() > 0)
    }

    pub fn has_unsent(&self) -> bool {
        self.queue.has_more(self.unsent)
    }

    /// Writes the next segment's frame, if one may go now. Returns whether it is a repeat.
    pub fn write(
        &mut self,
        now: Duration,
        packet: u64,
        ack: Ack,
        out: &mut Vec<u8>,
    ) -> Option<bool> {
        let may_send = self.busy_since.is_none() && self.in_flight < self.window.size();
        let repeat = self.next_repeat(may_send);
        let is_testing_path = self.ping && self.black_hole.is_suspected();
        let has_data = may_send && !self.lingering && !is_testing_path && self.has_unsent();
        let may_add = (has_data || self.ping) && (self.segments.len() as u64) < SPAN;
        if repeat.is_none() && !may_add {
            self.burst = 0;
            return None;
        }
        let number = repeat.unwrap_or(self.first + self.segments.len() as u64);
        self.burst += 1;
        self.since_urgent += 1;
        let urgent = repeat.is_some()
            || self.ping
            || self.burst >= ACK_EVERY
            || self.since_urgent.min(self.in_flight) >= ACK_EVERY
            || self.in_flight + 1 >= self.window.size();
        if urgent {
            self.since_urgent = 0;
        }
        frame::write(ack, Body::Segment { number, urgent, bytes: &[] }, out);
        if repeat.is_none() {
            self.cut(now, if has_data { self.segment_bytes } else { 0 }, out);
        }
        let segment = &mut self.segments[(number - self.first) as usize];
        if repeat.is_some() {
            self.queue.read(segment.start, segment.length, out);
        }
        self.in_flight += usize::from(segment.state == State::Lost);
        segment.state = State::Flying { packet };
        self.sent.push_back(Sent { packet, segment: number, at: now });
        self.last_sent = now;
        Some(repeat.is_some())
    }

    fn next_repeat(&mut self, may_send: bool) -> Option<u64> {
        if std::mem::take(&mut self.probe_due) && !self.segments.is_empty() {
            return Some(self.first);
        }
        while may_send && let Some(number) = self.lost.pop_front() {
            if self.segment(number).is_some_and(|segment| segment.state == State::Lost) {
                return Some(number);
            }
        }
        None
    }

    /// Makes a new segment of up to `most` bytes, and appends them.
    fn cut(&mut self, now: Duration, most: usize, out: &mut Vec<u8>) {
        if self.segments.is_empty() {
            self.progress = now;
        }
        let (start, before) = (self.unsent, out.len());
        self.unsent = self.queue.read(start, most, out);
        let length = out.len() - before;
        self.segments.push_back(Segment { start, length, state: State::Lost });
        self.ping = false;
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
        let in_flight = self.in_flight;
        let bitmap = received.unwrap_or_default();
        let has_bit = |bit: usize| bitmap[bit / 8] >> (bit % 8) & 1 == 1;
        let done = done as usize;
        let described = self.segments.iter_mut().take(done + bitmap.len() * 8);
        for (place, segment) in described.enumerate() {
            if segment.state != State::Received && (place < done || has_bit(place - done)) {
                self.in_flight -= usize::from(segment.state != State::Lost);
                segment.state = State::Received;
                self.black_hole.on_received(segment.length);
                self.probes = 0;
                self.progress = now;
            }
        }
        self.window.update(in_flight, in_flight - self.in_flight, 0);
        self.release(done);
        if (received.is_some() || !ack.gaps) && ack.newest > self.accounted {
            self.accounted = ack.newest;
            if let Ok(place) = self.sent.binary_search_by_key(&ack.newest, |sent| sent.packet) {
                let elapsed = now.saturating_sub(self.sent[place].at);
                self.round_trip.sample(elapsed.saturating_sub(ack.delay));
            }
        }
        self.find_losses(now);
    }

    fn release(&mut self, count: usize) {
        self.segments.drain(..count);
        self.first += count as u64;
        let needed = self.segments.front().map(|segment| segment.start);
        self.queue.release(needed.unwrap_or(self.unsent));
        if self.segments.is_empty() {
            self.lost.clear();
            self.lost.shrink_to(IDLE_SLOTS);
            self.segments.shrink_to(IDLE_SLOTS);
        }
    }

    fn find_losses(&mut self, now: Duration) {
        let in_flight = self.in_flight;
        while let Some(&Sent { packet, segment: number, at }) = self.sent.front() {
            let is_lost = packet + REORDERING <= self.accounted
                || packet <= self.accounted && at + self.round_trip.overtaken() <= now;
            match self.segment(number) {
                Some(segment) if segment.state == (State::Flying { packet }) => {
                    if !is_lost {
                        break;
                    }
                    segment.state = State::Lost;
                    self.in_flight -= 1;
                    self.lost.push_back(number);
                    if number == self.first {
                        self.test_path(true);
                    }
                }
                _ => {}
            }
            self.sent.pop_front();
        }
        if self.sent.is_empty() {
            self.sent.shrink_to(IDLE_SLOTS);
        }
        self.window.update(in_flight, 0, in_flight - self.in_flight);
    }

    /// A peer that is busy drops what it has no room for, which is no fault of the path.
    fn test_path(&mut self, was_overtaken: bool) {
        if let Some(oldest) = self.segments.front().filter(|_| self.busy_since.is_none()) {
            let is_large = self.black_hole.on_repeat(oldest.length, was_overtaken);
            self.probe_due |= is_large;
            self.ping |= is_large;
        }
    }

    /// When the last packets, or their acknowledgement, must be taken for lost.
    fn probe_at(&self, options: &Options) -> Option<Duration> {
        self.segments.front()?;
        let mut wait = self.round_trip.overdue();
        if self.since_urgent > 0 && !self.peer_prompt {
            wait += options.ack_delay() + options.ack_delay() / 4;
        }
        let backed_off = wait.saturating_mul(1 << self.probes.min(16));
        let longest = if self.probes == 0 { wait } else { options.patience };
        Some(self.last_sent + backed_off.min(longest))
    }

    pub fn deadline(&self, options: &Options) -> Option<Duration> {
        let overtaken = self.sent.front().filter(|sent| sent.packet <= self.accounted);
        let lost_at = overtaken.map(|sent| sent.at + self.round_trip.overtaken());
        lost_at.into_iter().chain(self.probe_at(options)).min()
    }

    pub fn expire(&mut self, now: Duration, options: &Options) {
        self.find_losses(now);
        if self.probe_at(options).is_some_and(|at| at <= now) {
            self.probe_due = true;
            self.test_path(false);
            self.probes = self.probes.saturating_add(1);
        }
    }
}
