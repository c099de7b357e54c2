//! One node among made-up peers, held to the proof's guards at every step.
//!
//! The peers never lie about a log, but they keep no other rule: anyone endorses, votes and
//! acknowledges at any moment, and in any term. So the node gets into states that a whole cluster
//! would take very long to reach.

mod dice;
mod host;
mod peers;
mod tree;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use dice::Dice;
use host::Host;

#[test]
fn every_step_meets_the_guards() {
    let config = Config {
        cases: 3_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let reached = RefCell::new(BTreeSet::new());
    let verdict = TestRunner::new(config).run(&any::<u64>(), |seed| {
        let dice = &mut Dice::new(seed);
        let mut host = Host::new(dice);
        for _ in 0..150 {
            peers::act(&mut host, dice)
                .map_err(|it| TestCaseError::fail(format!("the node {it}")))?;
        }
        reached.borrow_mut().extend(host.reached());
        Ok(())
    });
    if let Err(failure) = verdict {
        panic!("{failure}");
    }
    assert_eq!(reached.into_inner(), BTreeSet::from(host::WORTH_REACHING));
}
