//! Seeded choices.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// It takes only raw words from its generator, so a library upgrade changes no seed's meaning.
pub struct Dice(ChaCha8Rng);

impl Dice {
    /// Each `stream` is independent, so that taking one part out of a run disturbs the rest little.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(stream);
        Self(generator)
    }

    pub fn any(&mut self) -> u64 {
        self.0.random()
    }

    /// 0 if `count` is.
    pub fn below(&mut self, count: u64) -> u64 {
        ((u128::from(self.any()) * u128::from(count)) >> 64) as u64
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        chance > 0 && self.below(100) < chance.into()
    }

    /// # Panics
    /// If there is no choice.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize].clone()
    }

    /// A whole number of microseconds.
    pub fn up_to(&mut self, most: Duration) -> Duration {
        Duration::from_micros(self.below(most.as_micros() as u64 + 1))
    }
}
