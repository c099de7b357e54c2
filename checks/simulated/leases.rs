//! Controllers on whole clusters, with clocks that drift. Here the time bounds can be held exactly.

use std::time::Duration;

use diarchy::protocol::Settings;
use diarchy::service::leases::Terms;
use diarchy::simulation::{
    Cast, ClusterPlan, Dice, Fault, Harm, Plan, Reach, Target, Tenure, Workload,
};

use crate::{drawn, fault};

const TTL: u64 = 3000;
/// By when `x` holds the lease and `y` waits for it.
const SETTLED: u64 = 3000;

/// Two sites and a standby, with a timeout of 500 ms, and every clock up to 5% off.
fn two_controllers(seed: u64, faults: impl IntoIterator<Item = Fault>) -> Plan {
    let settings = Settings { min_sites: 2, ..Settings::default() };
    let cluster = ClusterPlan {
        drift: 50,
        ..ClusterPlan::new(&[2, 2, 1], 1, settings, &Workload::default())
    };
    let mut plan = Plan::quiet(seed, cluster, Duration::from_millis(SETTLED + TTL + 2000));
    for (id, site) in [("x", "a"), ("y", "b")] {
        let terms = Terms { ttl: Duration::from_millis(TTL), ..Terms::new("grid", id) };
        plan.actors.push(Cast::controller(terms, site.into(), 0));
    }
    plan.faults.push(fault(0, SETTLED - 700, Harm::Kill, Target::Actor(1)));
    plan.faults.extend(faults);
    plan
}

#[track_caller]
fn tenures(plan: &Plan) -> Vec<Tenure> {
    let outcome = plan.run();
    assert_eq!(outcome.failure, None, "seed {}", plan.seed);
    outcome.tenures
}

#[test]
fn under_any_faults_tenures_never_overlap_and_some_controller_ends_up_acting() {
    let has_none = |plan: &Plan| plan.actors.iter().all(|it| !it.name.starts_with("controller"));
    let mut passed_on = 0;
    for mut plan in (0..40).map(drawn).filter(has_none) {
        plan.add_controllers(&mut Dice::new(plan.seed, u64::MAX));
        let outcome = plan.run();
        assert_eq!(outcome.failure, None, "seed {}", plan.seed);
        passed_on += outcome.reached.count(Reach::LeasePassedOn);
    }
    assert!(passed_on >= 20, "{passed_on}");
}

#[test]
fn the_next_controller_starts_within_the_ttl_and_a_second_even_through_a_failover() {
    let everyone = || Target::Everyone;
    let harms = [Harm::Kill, Harm::Freeze, Harm::Cut(everyone()), Harm::Deafen(everyone())];
    // The last failover begins as late as it can and still end with the ttl.
    let failovers = [None, Some(0), Some(TTL / 2), Some(TTL - 700)];
    for (seed, (harm, failover)) in (0..).zip(itertools::iproduct!(harms, failovers)) {
        let of_cluster =
            failover.map(|after| fault(SETTLED + after, 60_000, Harm::Kill, Target::Sequencer));
        let of_holder = fault(SETTLED, 60_000, harm, Target::Actor(0));
        let tenures = tenures(&two_controllers(seed, of_cluster.into_iter().chain([of_holder])));
        let [first, second, ..] = &tenures[..] else { panic!("seed {seed}: {tenures:?}") };
        assert_eq!((&*first.id, &*second.id), ("x", "y"), "seed {seed}");
        assert!(
            second.from <= Duration::from_millis(SETTLED + TTL + 1000),
            "seed {seed}: {tenures:?}"
        );
    }
}

#[test]
fn a_renewal_that_an_outage_leaves_uncommitted_counts_from_its_arrival() {
    let death = SETTLED + 350;
    for seed in 0..4 {
        let cut = |site: &str| fault(SETTLED, 2000, Harm::Freeze, Target::Site(site.into()));
        let faults = [cut("b"), cut("c"), fault(death, 60_000, Harm::Kill, Target::Actor(0))];
        let tenures = tenures(&two_controllers(seed, faults));
        assert!(tenures[1].from <= Duration::from_millis(death + TTL + 1000), "{tenures:?}");
    }
}

#[test]
fn an_outage_shorter_than_the_lease_does_not_disturb_the_holder() {
    let outages = [
        (Harm::Kill, Target::Sequencer, 60_000),
        (Harm::Freeze, Target::Sequencer, 60_000),
        (Harm::PowerCut, Target::Processor, 60_000),
        (Harm::Cut(Target::Everyone), Target::Site("b".into()), 60_000),
        (Harm::PowerCut, Target::Nodes, TTL / 3),
        (Harm::FullDisk(28 << 10), Target::Nodes, 60_000),
        (Harm::Freeze, Target::Actor(0), TTL * 7 / 10),
    ];
    for (seed, (harm, target, lasts)) in (0..).zip(outages) {
        let plan = two_controllers(seed, [fault(SETTLED, lasts, harm, target)]);
        let tenures = tenures(&plan);
        assert!(
            matches!(&tenures[..], [only] if only.until > plan.calm),
            "seed {seed}: {tenures:?}"
        );
    }
}

#[test]
fn a_clock_beyond_the_drift_bound_is_caught() {
    let failures = (0..20).filter_map(|seed| {
        let mut plan =
            two_controllers(seed, [fault(SETTLED, 60_000, Harm::Freeze, Target::Actor(0))]);
        plan.actors[0].drift = 200;
        plan.run().failure
    });
    assert_eq!(failures.map(|failure| failure.property).next(), Some("one-holder"));
}
