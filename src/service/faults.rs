//! How long a fault counts against whoever had it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// `2·t0 + t0·ln(k·n + 1)`: with more followers to choose from, a fault is held for longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FaultWindow(Duration);

impl FaultWindow {
    pub fn new(recovery_time: Duration, growth: f64, followers: usize) -> Self {
        let factor = 2.0 + (growth * followers as f64).ln_1p();
        let length = Duration::try_from_secs_f64(recovery_time.as_secs_f64() * factor);
        Self(length.unwrap_or(Duration::MAX))
    }

    pub fn length(self) -> Duration {
        self.0
    }

    /// Whether a fault of this age still counts.
    pub fn counts(self, age: Duration) -> bool {
        age < self.0
    }
}
