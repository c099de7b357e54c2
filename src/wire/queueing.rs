//! Tells how much of a round trip is spent in queues.

use std::time::Duration;

/// The shortest round trip is remembered for one or two of these, since a route may change.
pub const MEMORY: Duration = Duration::from_secs(30);

/// A shorter wait may be the hosts' own.
const NOISE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Queueing {
    latest: Duration,
    /// The least sample of this round, and of the one before.
    this_round: Option<Duration>,
    last_round: Option<Duration>,
    /// The least that two rounds in a row have shown, in this period and the one before. One alone
    /// can be too short, when a host was held up just after it read its clock.
    least: [Duration; 2],
    period_ends: Duration,
}

impl Queueing {
    pub fn sample(&mut self, round_trip: Duration) {
        self.latest = round_trip;
        self.this_round = Some(self.this_round.map_or(round_trip, |least| least.min(round_trip)));
    }

    pub fn end_round(&mut self, now: Duration) {
        let round = self.this_round.take().unwrap_or(self.latest);
        let before = self.last_round.replace(round);
        let shown = round.max(before.unwrap_or(round));
        if self.period_ends <= now {
            self.least = [shown, before.map_or(shown, |_| self.least[0])];
            self.period_ends = now + MEMORY;
        }
        self.least[0] = self.least[0].min(shown);
    }

    /// The round trip when the path's queues are empty.
    pub fn base(&self) -> Duration {
        self.least[0].min(self.least[1])
    }

    /// The wait that lasted through the last round.
    pub fn standing(&self) -> Duration {
        self.last_round.unwrap_or_default().saturating_sub(self.base())
    }

    pub fn latest(&self) -> Duration {
        self.latest.saturating_sub(self.base())
    }

    pub fn is_standing(&self) -> bool {
        self.standing() > self.least_queue()
    }

    pub fn is_in_latest_sample(&self) -> bool {
        self.latest() > self.least_queue()
    }

    fn least_queue(&self) -> Duration {
        NOISE.max(self.base() / 4)
    }
}
