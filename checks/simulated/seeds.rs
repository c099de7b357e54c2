//! A fixed range of seeds.

use std::collections::BTreeSet;

use diarchy::apps::Log;
use diarchy::simulation::{Cast, ClusterPlan, Dice, Plan, Reach, Workload, sweep};

use crate::drawn;

#[test]
fn the_first_seeds_pass_and_reach_everything() {
    let swept = sweep(0..600, 2, drawn);
    assert!(swept.failed.is_empty(), "{:#?}", swept.failed);
    let count = |reach| swept.reached.count(reach);
    let stages = [Workload::default(), Workload::default()];
    let piped = sweep(0..10, 2, |seed| Plan::draw_pipeline(seed, &stages));
    assert!(piped.failed.is_empty(), "{:#?}", piped.failed);
    let mut missed = Reach::ALL.to_vec();
    missed.retain(|&reach| count(reach) + piped.reached.count(reach) == 0);
    // Which seeds meet the rarest cases shifts with the code.
    for first in (600..2000).step_by(200) {
        if !missed.is_empty() {
            let more = sweep(first..first + 200, 2, drawn).reached;
            missed.retain(|&reach| more.count(reach) == 0);
        }
    }
    assert!(missed.is_empty(), "never reached: {missed:?}");
    assert_eq!(count(Reach::Recovery) + count(Reach::NoQuorumLeft), 600);
    assert!(count(Reach::NoQuorumLeft) < 20, "too many runs are excused from recovering");
}

#[test]
fn every_size_is_drawn() {
    let sizes = (0..2000).map(|seed| drawn(seed).clusters[0].setup.founding.members.len());
    assert_eq!(BTreeSet::from_iter(sizes), (3..=15).collect());
}

#[test]
fn a_seed_gives_the_same_run_every_time_and_on_any_thread() {
    let alone = sweep(0..24, 1, drawn);
    assert!([Reach::Datagram, Reach::SteeredFault].iter().all(|&it| alone.reached.count(it) > 0));
    assert_eq!(alone, sweep(0..24, 5, drawn));
    assert_eq!(drawn(3).record(), drawn(3).record());
    assert_eq!(drawn(3).record().0, drawn(3).run(), "recording changes the run");
    assert_ne!(drawn(3).run().digest, Plan { seed: 4, ..drawn(3) }.run().digest);
}

#[test]
fn another_application_runs_unchanged() {
    let workload = Workload::new(|| Log).messages(|dice| vec![b'x'; dice.below(50) as usize]);
    let swept = sweep(0..20, 2, |seed| Plan::draw(seed, &workload));
    assert!(swept.failed.is_empty(), "{:#?}", swept.failed);
    assert!(swept.reached.count(Reach::OutputRead) > 100);
}

#[test]
fn two_clusters_share_one_world() {
    let both = |seed| {
        let (mut plan, dice) = (drawn(seed), &mut Dice::new(seed, 1000));
        let mut second = ClusterPlan::draw(dice, &Workload::default());
        second.setup.settings = plan.clusters[0].setup.settings.clone();
        second.setup.founding = plan.clusters[0].setup.founding.clone();
        second.disk_time = plan.clusters[0].disk_time;
        second.turn_time = plan.clusters[0].turn_time;
        plan.clusters.push(second);
        plan.actors.push(Cast { cluster: 1, ..plan.actors[0].clone() });
        plan.add_faults(dice, 1);
        plan
    };
    let swept = sweep(0..20, 2, both);
    assert!(swept.failed.is_empty(), "{:#?}", swept.failed);
    assert_eq!(swept.reached.count(Reach::Recovery) + swept.reached.count(Reach::NoQuorumLeft), 40);
}
