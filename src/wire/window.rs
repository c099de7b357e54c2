//! Congestion control: how many bytes may be in flight.
//!
//! A path that is full has a standing queue, which shows in the round trip. While there is one, the
//! window acts as TCP's does: a segment more each round trip, and three tenths less at a loss.
//! Without one, loss is taken to be random: it costs only its own bytes, and growth is fast.

use std::time::Duration;

use super::options::SAFE_DATAGRAM;
use super::queueing::{MEMORY, Queueing};

const INITIAL: usize = 16 * SAFE_DATAGRAM;

/// Random loss takes no window below this.
pub const SMALL: usize = 32 * SAFE_DATAGRAM;

/// 300 MB a second over a round trip of 40 ms.
const MOST: usize = 12 << 20;

/// In segments.
const LEAST: usize = 2;

/// A queue of its own that passes both of these only delays control, and crowds out other flows.
const TARGET: Duration = Duration::from_millis(8);
const TARGET_BYTES: usize = 8 * SAFE_DATAGRAM;

/// One this long is too long, however few its bytes.
const LONG: Duration = Duration::from_millis(50);

/// In a long queue rounds are slow, so each adds a segment for every one of these, as CUBIC would.
const QUEUED_GROWTH_STEP: Duration = Duration::from_millis(50);

/// With no queue, a round trip adds a segment for each of these that it lasts. The rate under
/// random loss is then the same at any distance.
const GROWTH_STEP: Duration = Duration::from_micros(100);

/// After this many rounds with no loss and no queue, the path has room to spare.
const CLEAN_ROUNDS: u32 = 4;

/// How many rounds it takes for a cut to show.
const RECOVERY_ROUNDS: u32 = 2;

/// A queue that never empties looks like distance. So a window that stays full is closed for some
/// rounds now and then, and soon if it keeps losing much with no queue to be seen.
const DRAIN_ROUNDS: u32 = 3;
const DRAIN_SOON: Duration = Duration::from_secs(3);

pub struct Window {
    size: usize,
    /// Growth that has not yet come to a whole byte, times `size`.
    credit: u64,
    /// The window doubles each round, until one has a queue or loses a sixteenth.
    is_doubling: bool,
    queueing: Queueing,
    /// The size and the queue before a cut that is on trial.
    trial: Option<(usize, Duration)>,
    trial_at: Option<Duration>,
    /// The last trial did not shorten the queue.
    is_competing: bool,
    clean_rounds: u32,
    recovery_rounds: u32,
    drain_rounds: u32,
    drained_at: Option<Duration>,
    /// When a round last ended with room in the window.
    slack_at: Duration,
    /// Of the last round.
    was_limiting: bool,
    was_lossy: bool,
    round: Round,
}

/// A round lasts until a packet sent after its start is accounted for.
#[derive(Default)]
struct Round {
    last_packet: u64,
    lost: usize,
    /// There was more to send. A window that is not used has not been shown to be too small.
    is_limiting: bool,
}

impl Window {
    pub fn new(now: Duration) -> Self {
        Self {
            size: INITIAL,
            credit: 0,
            is_doubling: true,
            queueing: Queueing::default(),
            trial: None,
            trial_at: None,
            is_competing: false,
            clean_rounds: 0,
            recovery_rounds: 0,
            drain_rounds: 0,
            drained_at: None,
            slack_at: now,
            was_limiting: false,
            was_lossy: false,
            round: Round::default(),
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// What may be in flight now.
    pub fn limit(&self) -> usize {
        if self.drain_rounds > 0 { LEAST * SAFE_DATAGRAM } else { self.size }
    }

    /// The bytes to pace over one round trip, which leave room for growth.
    pub fn pace(&self) -> usize {
        if self.is_doubling { self.size * 2 } else { self.size * 5 / 4 }
    }

    pub fn has_queue(&self) -> bool {
        self.queueing.is_standing()
    }

    pub fn on_limit(&mut self) {
        self.round.is_limiting = true;
    }

    pub fn on_received(&mut self, bytes: usize, segment: usize) {
        let is_yielding = self.trial_at.is_some() && !self.is_competing;
        if is_yielding || self.recovery_rounds > 0 || !(self.was_limiting || self.round.is_limiting)
        {
            return;
        }
        let each_round = if self.queueing.is_standing() || self.queueing.is_in_latest_sample() {
            let steps = steps(self.queueing.standing(), QUEUED_GROWTH_STEP);
            (segment * steps).min(self.size / 12).max(segment.min(self.size / 6))
        } else if self.is_doubling {
            self.size
        } else {
            let most = (self.size / 8).max(self.size.min(3 * SMALL) / 4);
            (steps(self.queueing.base(), GROWTH_STEP) * SAFE_DATAGRAM).min(most).max(segment)
        };
        self.credit += bytes as u64 * each_round as u64;
        let growth = (self.credit / self.size as u64) as usize;
        self.credit %= self.size as u64;
        self.size = (self.size + growth).min(MOST);
    }

    pub fn on_lost(&mut self, bytes: usize, segment: usize) {
        self.round.lost += bytes;
        self.is_doubling &= self.round.lost * 16 <= self.size;
        self.size = self.size.saturating_sub(bytes).max(self.size.min(SMALL));
        if self.queueing.is_standing() {
            self.trial = None;
            if self.recovery_rounds == 0 {
                self.cut(segment);
            }
        }
    }

    /// Takes the round trip of `packet`. `newest` is the last one sent.
    pub fn on_sample(
        &mut self,
        now: Duration,
        (packet, newest): (u64, u64),
        round_trip: Duration,
        segment: usize,
    ) {
        self.queueing.sample(round_trip);
        if packet > self.round.last_packet {
            let next = Round { last_packet: newest, ..Round::default() };
            let round = std::mem::replace(&mut self.round, next);
            self.queueing.end_round(now);
            self.end_round(&round);
            self.consider_draining(now, &round);
        }
        if self.recovery_rounds == 0 {
            self.shorten_queue(now, segment);
        }
    }

    fn end_round(&mut self, round: &Round) {
        self.was_limiting = round.is_limiting;
        let is_clean = round.lost == 0 && !self.queueing.is_standing();
        self.clean_rounds = if is_clean { self.clean_rounds.saturating_add(1) } else { 0 };
        self.is_doubling &= !self.queueing.is_standing();
        self.is_doubling |= self.clean_rounds >= CLEAN_ROUNDS;
        self.recovery_rounds = self.recovery_rounds.saturating_sub(1);
    }

    /// A cut that does not shorten the queue is taken back. The queue is then mostly another
    /// flow's, and yielding to that would starve the link.
    fn shorten_queue(&mut self, now: Duration, segment: usize) {
        let (queue, base) = (self.queueing.standing(), self.queueing.base());
        if let Some((size, before)) = self.trial.take() {
            self.is_competing = queue > before * 7 / 8;
            self.size = if self.is_competing { size } else { self.size };
        }
        let is_long = queue > TARGET.max(base / 2)
            && (queue > LONG || queue * self.size as u32 > (base + queue) * TARGET_BYTES as u32);
        if !is_long || !self.was_limiting {
            (self.trial_at, self.is_competing) = (None, false);
        } else if self.trial_at.take_if(|at| *at <= now).is_some() {
            self.trial = Some((self.size, self.queueing.latest()));
            self.cut(segment);
        } else if self.trial_at.is_none() {
            // At round times, so that a node's links cut together and each sees the queue shorten.
            let rounds = if self.is_competing { 8 } else { 3 };
            let period = (((base + queue) * rounds).as_micros() as u64).next_power_of_two();
            self.trial_at =
                Some(Duration::from_micros((now.as_micros() as u64 / period + 1) * period));
        }
    }

    fn consider_draining(&mut self, now: Duration, round: &Round) {
        self.drain_rounds = self.drain_rounds.saturating_sub(1);
        let is_lossy = round.lost * 16 > self.size && !self.queueing.is_standing();
        let is_suspect = std::mem::replace(&mut self.was_lossy, is_lossy) && is_lossy;
        let is_due = now >= self.slack_at + MEMORY
            || is_suspect && self.drained_at.is_none_or(|at| now >= at + DRAIN_SOON);
        if !round.is_limiting {
            self.slack_at = now;
        } else if is_due {
            (self.drain_rounds, self.recovery_rounds) = (DRAIN_ROUNDS, DRAIN_ROUNDS + 1);
            (self.drained_at, self.slack_at) = (Some(now), now);
        }
    }

    fn cut(&mut self, segment: usize) {
        self.size = (self.size * 7 / 10).max(LEAST * segment);
        self.recovery_rounds = RECOVERY_ROUNDS;
    }
}

fn steps(span: Duration, step: Duration) -> usize {
    (span.as_micros() as u64 / step.as_micros() as u64).max(1) as usize
}
