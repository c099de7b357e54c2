//! Parts of the core, held against plainer versions of themselves on seeded random input.

mod any_input;
mod decisions;
mod log;
mod quorum;

use diarchy::protocol::{Member, NodeId};
use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 2_000,
        ..Config::default()
    }
}

fn member(number: u8, site: u8) -> Member {
    Member {
        id: NodeId::new(number),
        name: format!("n{number}"),
        site: format!("s{site}"),
        address: format!("n{number}:7000"),
        standby: false,
        incarnation: None,
    }
}
