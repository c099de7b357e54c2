//! The cases of bugs that the simulator found. A seed's meaning moves with the code, so each is a
//! plan, run under several seeds.

use std::time::Duration;

use diarchy::protocol::{NodeId, Settings};
use diarchy::simulation::{ClusterPlan, Harm, Plan, Target, Workload, sweep};

use crate::{drawn, fault};

fn node(number: u8) -> Target {
    Target::Node(NodeId::new(number))
}

#[track_caller]
fn passes(seeds: u64, plan: impl Fn(u64) -> Plan + Sync) {
    let failed = sweep(0..seeds, 2, plan).failed;
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn keeping_a_session_alive_does_not_starve_its_messages() {
    passes(60, |seed| {
        let mut plan = Plan { faults: Vec::new(), ..drawn(seed) };
        plan.clusters[0].setup.settings.limits.backlog = 1;
        plan
    });
}

#[test]
fn the_news_that_a_disk_has_room_again_may_be_lost() {
    passes(10, |seed| Plan {
        faults: vec![
            fault(1500, 2000, Harm::FullDisk(20_000), node(1)),
            fault(3400, 1500, Harm::Lose(99), node(1)),
        ],
        ..with_both_needed(seed)
    });
}

/// `b1` is alone in its site, so it is in sync whatever its health.
fn with_both_needed(seed: u64) -> Plan {
    let settings = Settings { min_sites: 2, ..Settings::default() };
    let cluster = ClusterPlan::new(&[1, 1], 0, settings, &Workload::default());
    Plan::quiet(seed, cluster, Duration::from_secs(6))
}
