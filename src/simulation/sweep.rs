//! Runs many seeds, on many threads.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use super::outcome::Digester;
use super::{Failure, Outcome, Plan, Reached};

/// It is the same on any number of threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sweep {
    pub runs: u64,
    pub failures: u64,
    /// The lowest seeds that failed, [`Self::MOST_KEPT`] at the most.
    pub failed: BTreeMap<u64, Failure>,
    pub simulated: Duration,
    /// Covers every step of every run.
    pub digest: u64,
    pub reached: Reached,
}

impl Sweep {
    pub const MOST_KEPT: usize = 100;

    fn add(&mut self, seed: u64, outcome: Outcome) {
        let mut digest = Digester::default();
        (seed, outcome.digest).hash(&mut digest);
        self.digest = self.digest.wrapping_add(digest.finish());
        self.runs += 1;
        self.simulated += outcome.simulated;
        self.reached.merge(&outcome.reached);
        if let Some(failure) = outcome.failure {
            self.failures += 1;
            self.failed.insert(seed, failure);
            if self.failed.len() > Self::MOST_KEPT {
                self.failed.pop_last();
            }
        }
    }
}

/// Runs the plan of each seed.
pub fn sweep(seeds: Range<u64>, threads: usize, plan: impl Fn(u64) -> Plan + Sync) -> Sweep {
    fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
        shared.lock().expect("nothing panics while it holds the lock")
    }
    let (seeds, sweep) = (Mutex::new(seeds), Mutex::new(Sweep::default()));
    let next = || lock(&seeds).next();
    thread::scope(|scope| {
        for _ in 0..threads.max(1) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let outcome = plan(seed).run();
                    lock(&sweep).add(seed, outcome);
                }
            });
        }
    });
    lock(&sweep).clone()
}
