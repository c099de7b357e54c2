//! What one node has counted since it started. They are plain numbers, which only its loop writes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The first bucket ends at 2^5 µs, and each later one at twice the one before, up to 17 s.
const FIRST_POWER: u32 = 5;
const BUCKETS: usize = 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Meters {
    /// From append to apply, for the entries that it appended as the sequencer.
    pub commits: Latencies,
    pub flushes: Latencies,
    pub elections_won: u64,
    pub steps_down: u64,
    pub rosters_appended: u64,
    pub drops: u64,
    pub slow_flushes: u64,
    pub zookeeper_sessions_lost: u64,
    pub credentials_relayed: u64,
}

/// A histogram whose bucket is found by counting bits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Latencies {
    /// The last has no upper bound.
    counts: [u64; BUCKETS + 1],
    micros: u64,
}

/// How many times something was done, and how long all of them took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    count: u64,
    micros: u64,
}

impl Timing {
    /// None if it was not done since, or the counts have started afresh.
    pub fn mean_since(self, earlier: Self) -> Option<Duration> {
        let micros = self.micros.checked_sub(earlier.micros)?;
        micros.checked_div(self.count.checked_sub(earlier.count)?).map(Duration::from_micros)
    }
}

impl Latencies {
    pub fn add(&mut self, micros: u64) {
        let power = u64::BITS - micros.saturating_sub(1).leading_zeros();
        self.counts[(power.saturating_sub(FIRST_POWER) as usize).min(BUCKETS)] += 1;
        self.micros = self.micros.saturating_add(micros);
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn timing(&self) -> Timing {
        Timing { count: self.count(), micros: self.micros }
    }

    pub fn seconds(&self) -> f64 {
        self.micros as f64 / 1e6
    }

    /// Each bounded bucket's inclusive end in seconds, and how many fell in it and in no earlier one.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        let ends = (FIRST_POWER..).map(|power| f64::from(1u32 << power) / 1e6);
        ends.zip(self.counts).take(BUCKETS).collect()
    }
}
