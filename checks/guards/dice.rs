//! The choices of one run.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn below(&mut self, sides: u64) -> u64 {
        self.0.random_range(0..sides)
    }

    pub fn one_in(&mut self, sides: u64) -> bool {
        self.below(sides) == 0
    }

    pub fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<_> = choices.into_iter().collect();
        (!choices.is_empty())
            .then(|| choices.swap_remove(self.below(choices.len() as u64) as usize))
    }

    /// Mostly 0, and seldom more than 3.
    pub fn few(&mut self) -> u64 {
        self.0.random::<u64>().trailing_zeros().into()
    }
}
