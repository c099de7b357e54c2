//! Estimates a link's round trip.

use std::time::Duration;

/// The event loop's timers are no finer than this.
pub const TICK: Duration = Duration::from_millis(1);

pub struct RoundTrip {
    smooth: Duration,
    spread: Duration,
    latest: Duration,
    measured: bool,
}

impl RoundTrip {
    /// Starts from a guess, which the first sample replaces.
    pub fn new(guess: Duration) -> Self {
        Self { smooth: guess, spread: guess / 2, latest: guess, measured: false }
    }

    pub fn sample(&mut self, sample: Duration) {
        if self.measured {
            self.spread = (self.spread * 3 + self.smooth.abs_diff(sample)) / 4;
            self.smooth = (self.smooth * 7 + sample) / 8;
            self.latest = sample;
        } else {
            *self = Self::new(sample);
            self.measured = true;
        }
    }

    pub fn smooth(&self) -> Duration {
        self.smooth
    }

    /// A packet that a later one overtook is lost once it is this old.
    pub fn overtaken(&self) -> Duration {
        (self.smooth.max(self.latest) * 9 / 8).max(TICK)
    }

    /// An acknowledgement that was not delayed should have come by then.
    pub fn overdue(&self) -> Duration {
        self.smooth + (self.spread * 4).max(TICK)
    }
}
