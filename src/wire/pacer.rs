//! Spreads a window over its round trip, so that no burst overflows a buffer on the way.

use std::time::Duration;

use super::round_trip::TICK;
use super::window::SMALL;

/// A token bucket.
#[derive(Default)]
pub struct Pacer {
    /// The bytes sent that the time up to `at` has not paid for.
    debt: usize,
    at: Duration,
    /// When to try again, if a segment was held back.
    wake_at: Option<Duration>,
}

impl Pacer {
    /// Whether a segment may go now, if `bytes` may in each `round_trip`.
    pub fn allows(&mut self, now: Duration, bytes: usize, round_trip: Duration) -> bool {
        self.wake_at = None;
        if round_trip < TICK {
            self.debt = 0;
            return true;
        }
        let bytes_in = |span: Duration| {
            (span.min(round_trip).as_micros() as u64 * bytes as u64 / round_trip.as_micros() as u64)
                as usize
        };
        if let paid @ 1.. = bytes_in(now.saturating_sub(self.at)) {
            (self.debt, self.at) = (self.debt.saturating_sub(paid), now);
        }
        let burst = SMALL.max(bytes_in(2 * TICK));
        if self.debt >= burst {
            let wait = round_trip * (self.debt - burst) as u32 / bytes as u32;
            self.wake_at = Some(now + wait + TICK / 2);
        }
        self.wake_at.is_none()
    }

    pub fn on_sent(&mut self, bytes: usize) {
        self.debt += bytes;
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.wake_at
    }

    /// Nothing waits for it.
    pub fn rest(&mut self) {
        self.wake_at = None;
    }
}
