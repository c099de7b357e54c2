//! Pipelines under the model checker and the simulator.

use diarchy::apps::{Log, Matching, Risk};
use diarchy::models::{self, Control, Property, Verdict};
use diarchy::simulation::{Plan, Reach, Workload, count_crossings, sweep};

#[test]
fn the_hand_off_holds_in_every_state() {
    let report = models::find("hand-off", &[]).unwrap().check(&Control::default());
    assert_eq!((report.verdict, report.states), (Verdict::Holds, 67_225));
}

#[test]
fn a_stage_that_takes_whatever_reaches_its_log_repeats_an_output() {
    let report = models::find("hand-off-unguarded", &[]).unwrap().check(&Control::default());
    let broken = [Property::ExactlyOnce, Property::AllConsumed];
    assert_eq!(report.those(Verdict::Violated), broken.into_iter().collect());
}

#[test]
fn splitting_halves_the_crossings() {
    let count = |is_classic| [1, 2, 4].map(|stages| count_crossings(stages, is_classic).unwrap());
    assert_eq!((count(false), count(true)), ([1, 2, 4], [2, 4, 8]));
}

#[test]
fn up_to_four_stages_hand_on_every_output_once_under_faults() {
    let stages = |seed: u64| vec![Workload::default(); 2 + seed as usize % 3];
    let swept = sweep(0..30, 2, |seed| Plan::draw_pipeline(seed, &stages(seed)));
    assert_eq!(swept.failed, [].into());
    assert!(
        swept.reached.count(Reach::OutputRead) > 1000 && swept.reached.count(Reach::Restore) > 0
    );
}

#[test]
fn a_stage_that_is_catching_up_leaves_room_for_other_commands() {
    // One such message fills the least backlog. The small entries of timers would leave gaps.
    let workload = Workload::new(|| Log).messages(|dice| vec![dice.any() as u8; 1024]);
    let starved = |backlog| {
        let plan = |seed| {
            let mut plan = Plan::draw_pipeline(seed, &vec![workload.clone(); 2]);
            plan.faults.clear();
            plan.clusters[1].disk_time = plan.clusters[1].setup.settings.timeout / 5;
            let stage = &mut plan.clusters[1].setup;
            (stage.message_backlog, stage.settings.limits.backlog) = (1, backlog);
            stage.stage_backlog = u64::MAX;
            plan
        };
        sweep(0..40, 2, plan).failed.len()
    };
    assert_eq!(starved(16 << 10), 0);
    assert!(starved(1024) > 0, "the stage never falls far enough behind to show anything");
}

#[test]
fn risk_feeds_matching_under_faults() {
    let risk = Workload::new(Risk::default).messages(|dice| {
        let [kind, id, size, price] = [4, 20, 9, 3].map(|most| 1 + dice.below(most));
        format!("1,{kind},{id},{size},{price},{}", dice.pick(&[1, -1])).into()
    });
    let stages = [risk, Workload::new(Matching::default)];
    let swept = sweep(0..10, 2, |seed| {
        let mut plan = Plan::draw_pipeline(seed, &stages);
        plan.clusters[0].setup.app_settings = r#"{"max_shares":7}"#.into();
        plan
    });
    assert_eq!(swept.failed, [].into());
    assert!(swept.reached.count(Reach::OutputRead) > 10);
}

#[test]
fn a_stage_that_skips_an_output_is_caught() {
    let broken = |seed| {
        let mut plan = Plan::draw_pipeline(seed, &vec![Workload::default(); 2]);
        plan.faults.clear();
        let source = plan.clusters[1].setup.upstream.as_mut().unwrap();
        source.after = "20.0".parse().unwrap();
        plan.run().failure.unwrap().property
    };
    // In a run with little traffic the upstream never gets that far, and the stage only waits.
    assert!((0..5).any(|seed| broken(seed) == "exactly-once"));
}
