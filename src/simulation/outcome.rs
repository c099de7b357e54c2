//! What a run comes to.

use std::hash::Hasher;
use std::time::Duration;

use super::{Reached, Tenure};
use crate::models::Violation;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub failure: Option<Failure>,
    /// Covers every step of every core: its time, its node, its input and its effects.
    pub digest: u64,
    pub simulated: Duration,
    pub reached: Reached,
    /// Those of the first cluster's controllers.
    pub tenures: Vec<Tenure>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{property}: {sentence}")]
pub struct Failure {
    /// One of the monitor's, or one of those in `docs/simulation.md`.
    pub property: &'static str,
    pub sentence: String,
    pub cluster: usize,
}

impl Failure {
    /// The run fills in the cluster.
    pub fn new(property: &'static str, sentence: impl Into<String>) -> Self {
        Self { property, sentence: sentence.into(), cluster: 0 }
    }

    pub(super) fn of(self, cluster: usize) -> Self {
        Self { cluster, ..self }
    }
}

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::new(violation.property.name(), violation.sentence)
    }
}

/// The standard library's hasher is slower, and may change between releases.
#[derive(Clone, Copy, Default)]
pub(super) struct Digester(u64);

impl Hasher for Digester {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.write_u64(crc32c::crc32c(bytes).into());
    }

    fn write_u8(&mut self, number: u8) {
        self.write_u64(number.into());
    }

    fn write_u32(&mut self, number: u32) {
        self.write_u64(number.into());
    }

    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    fn write_u64(&mut self, number: u64) {
        let mixed = (self.0.rotate_left(29) ^ number).wrapping_add(1);
        self.0 = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}
