//! The site clause of a quorum, and waiving it.

use diarchy::protocol::{Input, Order, Term};

use crate::story::{MOMENT, Story, T, T0};

const TWO_SITES: &str = "a1 a2 a3 b1 b2";

fn waive(story: &mut Story, names: &str) {
    for name in names.split(' ') {
        story.give(name, [Input::Order(Order::Waive)]).unwrap();
    }
}

#[test]
fn cutting_off_nodes_one_by_one_never_leaves_a_commit_in_one_site() {
    let mut story = Story::running("a1 a2 a3 b1 b2 b3 c1*");
    for (victim, voters) in [("b1", 7), ("b2", 5), ("b3", 5)] {
        story.isolate(victim);
        story.wait(T0 + T);
        assert_eq!(story.roster().voters.len(), voters);
        story.commit(victim);
    }
    story.isolate("c1");
    story.submit("one-site");
    story.throughout(T0 + T, |story| story.committed() == "b1 b2 b3");
    assert!(!story.has_sequencer());
    assert_eq!(story.applied("c1"), "b1 b2 b3");
}

#[test]
fn a_waiver_lets_a_majority_in_one_site_go_on_through_a_failover() {
    let mut story = Story::running("a1 a2 a3 a4 b1");
    story.crash("b1");
    story.wait(2 * T);
    story.throughout(3 * T, |story| !story.has_sequencer());

    waive(&mut story, "a1 a2 a3 a4");
    story.elect_after(1);
    story.commit("x");
    story.crash("a1 a2 a3 a4");
    story.restart("a2 a3 a4");
    story.elect_after(2);
    story.commit("y");
    assert_eq!(story.roster().min_sites, 1);
}

#[test]
fn a_waiver_ends_when_the_lost_site_has_caught_up() {
    let mut story = Story::running(TWO_SITES);
    story.crash("b1 b2");
    waive(&mut story, "a1");
    story.submit("x");
    story.within(2 * T, |story| story.committed() == "x");
    story.throughout(T0 + T, |story| story.voters() == TWO_SITES && story.term() == Term(1));

    story.restart("b2");
    story.within(T, |story| story.roster().min_sites == 2);
    story.wait(MOMENT);
    assert_eq!((story.processor(), story.node("a1").min_sites()), ("b2", 2));
    story.crash("b2");
    story.within(2 * T, |story| !story.has_sequencer());
}

#[test]
fn a_waiver_ends_when_only_a_standby_has_come_back() {
    let mut story = Story::running("a1 a2 a3 b1 c1*");
    story.crash("b1 c1");
    waive(&mut story, "a1");
    story.submit("x");
    story.within(2 * T, |story| story.committed() == "x");

    story.restart("c1");
    story.within(4 * T, |story| story.roster().min_sites == 2);
    story.commit("y");
    assert_eq!(story.processor(), "c1");
}

#[test]
fn a_waiver_outlasts_commands_but_not_a_restart() {
    let mut story = Story::running(TWO_SITES);
    waive(&mut story, "a2");
    story.commit("x");
    assert_eq!(story.node("a2").min_sites(), 1);
    story.crash("a2");
    story.restart("a2");
    assert_eq!(story.node("a2").min_sites(), 2);
}

#[test]
fn no_waiver_lets_a_minority_lead() {
    let mut story = Story::running(TWO_SITES);
    story.crash("a1 a2 a3");
    waive(&mut story, "b1 b2");
    story.throughout(T0, |story| !story.has_sequencer());
}
