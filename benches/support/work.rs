//! A load, what comes of it, and how rivals take turns under it.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::report::median;
use super::run::full_or_quick;

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub in_flight: usize,
    pub connections: usize,
    pub size: usize,
    /// Writes a second, each timed from when it was due, however many are in flight.
    pub rate: Option<f64>,
    pub seconds: f64,
}

impl Work {
    pub const LONE: Self =
        Self { in_flight: 1, connections: 1, size: 128, rate: None, seconds: 1.5 };

    pub const SATURATING: Self = Self { in_flight: 1024, seconds: 2.0, ..Self::LONE };

    pub fn length(&self) -> Duration {
        Duration::from_secs_f64(full_or_quick(self.seconds, self.seconds.min(0.1)))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Figures {
    pub ops: u64,
    pub ops_per_second: f64,
    pub p50_us: f64,
    pub p99_us: f64,
}

/// The rivals take turns, so that a noisy spell hits all alike, and each gets its median.
pub fn in_turns<T, const N: usize>(
    rivals: &[T; N],
    measure: impl Fn(&T) -> Result<f64>,
) -> Result<[f64; N]> {
    let mut figures = [const { Vec::new() }; N];
    for _ in 0..full_or_quick(3, 1) {
        for (rival, figures) in rivals.iter().zip(&mut figures) {
            // One's unwritten pages must not slow the next one's flushes.
            rustix::fs::sync();
            figures.push(measure(rival)?);
        }
    }
    Ok(figures.map(median))
}

/// Measures each rival once.
pub fn each<T, const N: usize>(
    rivals: &[T; N],
    measure: impl Fn(&T) -> Result<f64>,
) -> Result<[f64; N]> {
    let mut figures = [0.0; N];
    for (rival, figure) in rivals.iter().zip(&mut figures) {
        *figure = measure(rival)?;
    }
    Ok(figures)
}
