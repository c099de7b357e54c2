//! Retiring voters that stay silent, and taking them back.

use diarchy::protocol::{Input, Message, Role, RosterReason, Term, Timer};

use crate::story::{FIVE, MOMENT, Story, T, T0, THREE};

const SEVEN: &str = "a1 a2 a3 a4 a5 a6 a7";

#[test]
fn seven_nodes_survive_five_failures_in_turn_and_grow_back() {
    let mut story = Story::running(SEVEN);
    let turns = [("a1", 7), ("a2", 5), ("a3", 5), ("a4", 3), ("a5", 3)];
    for (victim, voters) in turns {
        story.crash(victim);
        story.wait(T0 + 3 * T);
        assert_eq!(story.roster().voters.len(), voters, "after {victim}");
        story.commit(victim);
    }

    story.restart("a1 a2 a3 a4 a5");
    story.within(4 * T, |story| story.voters() == SEVEN && story.in_sync() == SEVEN);
    assert!(story.all_applied("a1 a2 a3 a4 a5"));
}

#[test]
fn voters_are_retired_after_the_recovery_time_and_one_at_a_time() {
    let mut story = Story::running(FIVE);
    let [a4, a5] = [story.id("a4"), story.id("a5")];
    story.crash("a4 a5");
    story.throughout(T0 - MOMENT, |story| story.voters() == FIVE);
    story.within(T / 2 + MOMENT, |story| story.voters() == THREE);
    assert!(story.reasons().ends_with(&[RosterReason::Retired(a4), RosterReason::Retired(a5)]));

    story.restart("a5");
    story.within(T, |story| story.voters() == "a1 a2 a3 a5");
    assert_eq!(story.reasons().pop(), Some(RosterReason::Promoted(a5)));
}

#[test]
fn a_change_of_voters_waits_for_the_one_before_to_commit() {
    let mut story = Story::running(FIVE);
    story.crash("a4 a5");
    story.within(T0 + T, |story| story.voters() == "a1 a2 a3 a5");
    story.hold_flushes("a3");

    story.throughout(T / 2, |story| story.voters() == "a1 a2 a3 a5");
    story.release_flushes("a3");
    story.within(T / 2, |story| story.voters() == THREE);
}

#[test]
fn a_voter_that_has_been_heard_again_is_not_absent() {
    let story = Story::running(FIVE);
    assert!(story.probe("a1").ignores(Input::Timer(Timer::Absence(story.id("a5")))));
}

#[test]
fn resizing_can_be_switched_off() {
    let mut story = Story::running(FIVE);
    story.settings.resizing = false;
    story.crash("a4 a5");
    story.throughout(T0 + 2 * T, |story| story.voters() == FIVE);
}

#[test]
fn three_voters_never_shrink_so_any_two_elect() {
    let mut story = Story::running(THREE);
    story.crash("a3");
    story.throughout(T0 + 2 * T, |story| story.voters() == THREE);
    story.crash("a1");
    story.restart("a3");
    story.elect_after(1);
    story.commit("x");
}

#[test]
fn five_nodes_survive_a_slow_rolling_restart() {
    let mut story = Story::running(FIVE);
    for name in FIVE.split(' ') {
        story.crash(name);
        story.wait(T0 + 2 * T);
        story.commit(name);
        story.restart(name);
    }
    story.within(T, |story| story.all_applied(FIVE));
    assert_eq!(story.voters(), FIVE);
}

#[test]
fn retired_nodes_are_a_majority_of_the_old_voters_but_elect_nobody() {
    let mut story = Story::running(SEVEN);
    for victims in ["a6 a7", "a4 a5"] {
        story.crash(victims);
        story.wait(T0 + T);
    }
    story.commit("x");
    story.crash(THREE);
    story.restart("a4 a5 a6 a7");
    story.throughout(10 * T, |story| !story.has_sequencer());
}

#[test]
fn a_retired_node_is_not_counted_but_may_be_elected() {
    let mut story = Story::running(FIVE);
    story.crash("a4 a5");
    story.wait(T0 + T);
    story.trap("a4 a5", FIVE, |message| matches!(message, Message::Ack { term: Term(1), .. }));
    story.restart("a4 a5");
    story.wait(T);
    story.cut("a2", "a3");
    story.trap("a3", "a4", |message| matches!(message, Message::Vote { .. }));
    story.crash("a1");
    story.within(3 * T, |story| story.node("a4").role() == Role::Candidate);
    story.wait(MOMENT);
    assert!(!story.has_sequencer(), "only voters are counted");

    story.heal();
    story.deliver_trapped();
    assert_eq!((story.sequencer(), story.voters().as_str()), ("a4", THREE));
    assert_eq!(story.in_sync(), "a2 a3 a4");
    story.within(T, |story| story.voters() == FIVE);
}

#[test]
fn messages_from_an_earlier_growth_change_nothing() {
    let mut story = Story::running(FIVE);
    story.crash("a4 a5");
    story.wait(T0 + T);
    story.restart("a4 a5");
    story.within(2 * T, |story| story.voters() == FIVE);
    story.commit("x");
    story.crash("a4 a5");
    story.wait(T0 + T);
    let rosters = story.reasons().len();

    story.replay_everything();
    story.wait(2 * T);
    story.commit("y");
    assert_eq!((story.term(), story.voters().as_str()), (Term(1), THREE));
    assert_eq!(story.reasons().len(), rosters);
}
