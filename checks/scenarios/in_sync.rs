//! Replicas that fall silent, lag or hang, and how they return.

use std::time::Duration;

use diarchy::protocol::{Event, Fault, Input, NodeSet, RosterReason, StepDown, Term, Timer};

use crate::story::{FIVE, MOMENT, SITES, Story, T, T0, THREE};

fn review(story: &Story, silent: &str, lagging: &str, joined: &str) -> Option<RosterReason> {
    let [silent, lagging, joined] = [silent, lagging, joined].map(|names| story.ids(names));
    Some(RosterReason::Review { silent, lagging, joined })
}

/// Cuts `a3` off until it is dropped, and gives how long it then stays out, in whole T.
fn time_out(story: &mut Story) -> u32 {
    story.isolate("a3");
    story.within(2 * T, |story| story.in_sync() == "a1 a2");
    story.heal();
    let out = story.within(2 * T0, |story| story.in_sync() == THREE);
    out.div_duration_f32(T) as u32
}

#[test]
fn a_silent_replica_is_dropped_and_all_that_waited_commits() {
    let mut story = Story::running(SITES);
    story.crash("b2");
    story.submit("x y");

    story.throughout(T - MOMENT, |story| story.committed().is_empty());
    story.within(T / 4 + MOMENT, |story| story.all_applied("x y"));
    assert_eq!(story.in_sync(), "a1 a2 b1");
    assert_eq!(story.reasons().pop(), review(&story, "b2", "", ""));
    assert_eq!(story.node("a1").in_touch(), story.ids("a1 a2 b1 c1"));
    assert_eq!(story.node("a2").in_touch(), NodeSet::EMPTY);

    story.restart("b2");
    story.within(2 * T, |story| story.in_sync() == "a1 a2 b1 b2");
    assert_eq!(story.reasons().pop(), review(&story, "", "", "b2"));
    assert_eq!((story.faults("b2"), story.faults("b1")), (vec![Fault::Dropped], vec![]));
}

#[test]
fn a_replica_that_answers_but_falls_ever_further_behind_is_dropped() {
    let mut story = Story::running(THREE);
    story.settings.limits.batch = 1;
    story.settings.limits.window = 1;
    story.slow_flushes("a3", T / 2);
    story.submit("1 2 3 4 5 6 7 8 9");

    story.within(2 * T, |story| story.committed().ends_with('9'));
    assert_eq!(story.reasons().pop(), review(&story, "", "a3", ""));
    story.within(6 * T, |story| story.in_sync() == THREE);
    assert_eq!(story.applied("a3"), story.committed());
}

#[test]
fn a_slow_replica_that_keeps_up_stays() {
    let mut story = Story::running(THREE);
    story.slow_flushes("a3", T / 4);
    for _ in 0..20 {
        story.submit("x");
        story.throughout(T / 8, |story| story.in_sync() == THREE);
    }
}

#[test]
fn a_lag_timer_finds_no_fault_with_a_replica_that_owes_nothing() {
    let story = Story::running(THREE);
    assert!(story.probe("a1").ignores(Input::Timer(Timer::Lag(story.id("a3")))));
}

#[test]
fn the_wait_to_rejoin_doubles_up_to_the_recovery_time_and_a_steady_spell_resets_it() {
    let mut story = Story::running(THREE);
    let waits: Vec<_> = (0..6).map(|_| time_out(&mut story)).collect();
    assert_eq!(waits, [1, 2, 4, 8, 10, 10]);

    story.wait(T0);
    assert_eq!(time_out(&mut story), 1);
}

#[test]
fn the_standby_fills_in_only_while_the_rest_are_no_quorum() {
    let mut story = Story::running(SITES);
    story.crash("a2 b2");
    story.within(2 * T, |story| story.in_sync() == "a1 b1 c1");
    assert_eq!(story.processor(), "b1");
    story.commit("x");

    story.restart("b2");
    story.within(2 * T, |story| story.in_sync() == "a1 b1 b2");
    story.wait(MOMENT);
    assert_eq!(story.faults("c1"), []);
}

#[test]
fn a_reserve_that_brings_a_quorum_no_nearer_is_passed_over() {
    let mut story = Story::running("a1 a2 a3 a4* b1 c1*");
    story.crash("b1");
    story.within(2 * T, |story| story.in_sync() == "a1 a2 a3 c1");
}

#[test]
fn a_reserve_that_is_up_to_date_comes_first_and_then_keeps_its_place() {
    let mut story = Story::running("a1 a2 a3 a4* a5*");
    story.settings.limits.batch = 1;
    story.settings.limits.window = 1;
    story.slow_flushes("a4", T / 2);
    story.submit("1 2 3 4 5 6");
    story.crash("a3");

    story.within(2 * T, |story| story.in_sync() == "a1 a2 a5");
    story.release_flushes("a4");
    story.throughout(3 * T, |story| story.in_sync() == "a1 a2 a5");
}

#[test]
fn a_replica_that_is_waiting_to_rejoin_is_called_in_when_a_quorum_needs_it() {
    let mut story = Story::running(THREE);
    for _ in 0..3 {
        time_out(&mut story);
    }
    story.isolate("a3");
    story.within(2 * T, |story| story.in_sync() == "a1 a2");
    story.heal();
    story.wait(T);
    story.crash("a2");

    story.within(2 * T, |story| story.in_sync() == "a1 a3");
    assert_eq!(story.term(), Term(1));
}

#[test]
fn a_follower_or_processor_whose_disk_hangs_is_dropped() {
    for stuck in ["a2", "b1"] {
        let mut story = Story::running(SITES);
        story.hold_flushes(stuck);
        story.submit("x");

        story.within(T + T / 4, |story| story.committed() == "x");
        assert!(!story.in_sync().contains(stuck) && story.term() == Term(1));
        assert!(!story.node(stuck).is_processor());
        assert!(story.faults(stuck).contains(&Fault::SlowFlush));
    }
}

#[test]
fn a_sequencer_whose_disk_hangs_steps_down() {
    let mut story = Story::running(SITES);
    story.hold_flushes("a1");
    story.submit("x");

    assert_eq!(story.within(2 * T, |story| !story.has_sequencer()), T);
    let stepped_down = Event::SteppedDown { term: Term(1), why: StepDown::SlowFlush };
    assert_eq!(story.events("a1").last(), Some(&stepped_down));
    story.elect_after(1);
    assert_eq!((story.sequencer(), story.committed().as_str()), ("a2", "x"));
}

#[test]
fn a_replica_that_is_sick_on_and_off_is_waited_for_less_and_less() {
    let mut story = Story::running(FIVE);
    let mut stalled = Duration::ZERO;
    for _ in 0..10 {
        story.hold_flushes("a5");
        story.submit("x");
        let commands = story.committed().len();
        stalled += story.within(2 * T, |story| story.committed().len() > commands);
        story.release_flushes("a5");
        story.wait(T + T / 2);
    }
    assert!(stalled < 5 * T, "{stalled:?}");
}

#[test]
fn a_drop_is_not_counted_again_when_a_restart_replays_the_log() {
    let mut story = Story::running(THREE);
    time_out(&mut story);
    story.crash("a3");
    story.restart("a3");
    story.commit("x");
    assert_eq!(story.faults("a3"), [Fault::Dropped]);
}
