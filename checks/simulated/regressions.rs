//! The cases of bugs that the simulator found. A seed's meaning moves with the code, so each is a
//! plan, run under several seeds.

use std::time::Duration;

use diarchy::protocol::{Limits, NodeId, Settings};
use diarchy::server::Setup;
use diarchy::service::leases::Terms;
use diarchy::simulation::{Cast, ClusterPlan, Harm, Plan, Target, Weather, Workload, sweep};

use crate::{drawn, fault};

const LEAST: usize = Setup::LEAST_LIMIT;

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
        plan.clusters[0].setup.settings.limits.backlog = LEAST;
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

#[test]
fn repeated_lease_requests_do_not_pile_up_in_a_slow_log() {
    let limits = Limits { batch: Setup::LEAST_BATCH, window: LEAST, ..Limits::default() };
    passes(10, |seed| with_controllers(seed, limits, Duration::from_millis(20)));
}

#[test]
fn a_full_log_takes_the_contenders_in_turn() {
    let limits = Limits { backlog: LEAST, ..Limits::default() };
    passes(40, |seed| with_controllers(seed, limits, Duration::from_millis(4)));
}

#[test]
fn renewals_leave_room_for_messages() {
    let limits = Limits { backlog: LEAST, ..Limits::default() };
    passes(2, |seed| {
        let mut plan = with_controllers(seed, limits, Duration::from_millis(40));
        plan.actors.clear();
        for id in 0..30 {
            let terms =
                Terms { ttl: Duration::from_secs(20), ..Terms::new("grid", id.to_string()) };
            plan.actors.push(Cast::controller(terms, "a".into(), 0));
        }
        plan.actors.push(drawn(seed).actors.remove(0));
        Plan { calm: Duration::from_secs(3), ..plan }
    });
}

#[test]
fn a_newcomer_outruns_renewals_with_the_least_window() {
    let limits = Limits { batch: Setup::LEAST_BATCH, window: LEAST, cache: 1, ..Limits::default() };
    passes(10, |seed| {
        let mut plan = with_controllers(seed, limits, Duration::from_millis(12));
        plan.faults.push(fault(9000, 0, Harm::Add, node(2)));
        plan
    });
}

#[test]
fn a_limit_that_renewals_could_fill_is_refused() {
    let (window, backlog) = (LEAST - 1, LEAST - 1);
    for (limits, remedy) in [
        (Limits { window, ..Limits::default() }, "set `limits.window` to 1024 or more"),
        (Limits { backlog, ..Limits::default() }, "set `limits.backlog` to 1024 or more"),
        (Limits { batch: 1, ..Limits::default() }, "set `limits.batch` to 256 or more"),
    ] {
        let failure = with_controllers(0, limits, Duration::ZERO).run().failure.unwrap();
        assert!(failure.sentence.contains(remedy), "{failure}");
    }
}

/// A new cluster needs every node.
#[test]
fn a_quorum_that_needs_a_far_node_elects() {
    passes(60, |seed| {
        let settings = Settings { min_sites: 2, ..Settings::default() };
        let cluster = ClusterPlan::new(&[2, 2, 1], 1, settings, &Workload::default());
        let mut plan = Plan::quiet(seed, cluster, Duration::from_secs(2));
        plan.far_sites.push(("c".into(), Duration::from_millis(63 + seed * 77 / 60)));
        plan
    });
}

#[test]
fn a_newcomer_whose_empty_folder_was_moved_does_not_take_itself_for_removed() {
    passes(10, |seed| {
        let cluster = ClusterPlan::new(&[3], 0, Settings::default(), &Workload::default());
        let faults = vec![
            fault(1500, 3000, Harm::Deafen(Target::Several(0b0101)), node(1)),
            fault(3000, 0, Harm::Add, node(0)),
            fault(3004, 1000, Harm::Deafen(Target::Several(0b0101)), node(3)),
            fault(3500, 100, Harm::Move, node(3)),
        ];
        Plan { faults, ..Plan::quiet(seed, cluster, Duration::from_secs(5)) }
    });
}

#[test]
fn a_node_in_doubt_whose_old_peers_are_all_gone_is_sent_more_than_one_window() {
    passes(3, |seed| {
        let limits = Limits { window: LEAST, ..Limits::default() };
        let settings = Settings { limits, ..Settings::default() };
        let cluster = ClusterPlan::new(&[3], 0, settings, &Workload::default());
        let faults = vec![
            fault(1000, 6000, Harm::RollBack, node(2)),
            fault(1500, 0, Harm::Flood(100), Target::Sequencer),
            fault(2000, 0, Harm::Replace, node(1)),
            fault(3500, 0, Harm::Switchover, node(3)),
            fault(4500, 0, Harm::Replace, node(0)),
        ];
        Plan { faults, ..Plan::quiet(seed, cluster, Duration::from_secs(8)) }
    });
}

#[test]
fn a_newcomer_whose_admission_was_cut_by_damage_does_not_take_itself_for_removed() {
    passes(60, |seed| {
        let faults = vec![
            fault(1000, 0, Harm::Add, node(0)),
            fault(1500, 0, Harm::Add, node(0)),
            fault(2000, 0, Harm::Add, node(0)),
            fault(1400, 2000, Harm::Deafen(Target::Sequencer), node(3)),
            fault(2600, 300, Harm::Kill, Target::Sequencer),
            fault(3400, 0, Harm::Damage, node(4)),
        ];
        let cluster = ClusterPlan::new(&[3], 0, Settings::default(), &Workload::default());
        let plan = Plan::quiet(seed, cluster, Duration::from_secs(5));
        let weather = Weather { stragglers: 20, lateness: Duration::from_secs(1), ..plan.weather };
        Plan { faults, weather, ..plan }
    });
}

#[test]
fn a_client_that_knows_only_replaced_members_is_given_the_new_ones() {
    passes(3, |seed| {
        let mut plan = with_controllers(seed, Limits::default(), Duration::from_millis(1));
        plan.calm = Duration::from_secs(20);
        plan.faults.push(fault(1000, 20_000, Harm::Cut(Target::Everyone), Target::Actor(0)));
        plan.faults.push(fault(2000, 0, Harm::Replace, node(1)));
        plan.faults.push(fault(5000, 0, Harm::Replace, node(2)));
        plan.faults.push(fault(8000, 5000, Harm::Kill, node(0)));
        plan.faults.push(fault(11_000, 0, Harm::Replace, node(0)));
        plan
    });
}

/// Each stall costs 4 T or more, and enough of them outlast the snapshot that is being copied.
#[test]
fn a_download_whose_requests_overtake_each_other_waits_for_no_timeout() {
    for seed in 0..20 {
        let settings =
            Settings { limits: Limits { cache: 1, ..Limits::default() }, ..Settings::default() };
        let mut cluster = ClusterPlan::new(&[1, 1, 1], 0, settings, &Workload::default());
        (cluster.setup.chunk, cluster.setup.snapshot_every) = (16, 1024);
        let timeout = cluster.setup.settings.timeout;
        let mut plan = Plan::quiet(seed, cluster, Duration::from_secs(4));
        plan.actors = (0..3).map(|_| drawn(seed).actors.remove(0)).collect();
        plan.faults.push(fault(3900, 0, Harm::Add, node(1)));
        let outcome = plan.run();
        assert_eq!(outcome.failure, None, "seed {seed}");
        assert!(
            outcome.simulated < plan.calm + timeout * 7 / 2,
            "seed {seed}: {:?}",
            outcome.simulated
        );
    }
}

/// Three sites that are `far` apart, with a controller in each.
fn with_controllers(seed: u64, limits: Limits, far: Duration) -> Plan {
    let settings = Settings { limits, ..Settings::default() };
    let cluster = ClusterPlan::new(&[1, 1, 1], 0, settings, &Workload::default());
    let mut plan = Plan::quiet(seed, cluster, Duration::from_secs(10));
    plan.weather.far = far;
    for site in ["a", "b", "c"] {
        let terms = Terms { ttl: Duration::from_millis(500), ..Terms::new("grid", site) };
        plan.actors.push(Cast::controller(terms, site.into(), 0));
    }
    plan
}

/// `b1` is alone in its site, so it is in sync whatever its health.
fn with_both_needed(seed: u64) -> Plan {
    let settings = Settings { min_sites: 2, ..Settings::default() };
    let cluster = ClusterPlan::new(&[1, 1], 0, settings, &Workload::default());
    Plan::quiet(seed, cluster, Duration::from_secs(6))
}
