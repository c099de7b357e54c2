//! Moving a role on purpose.

use diarchy::protocol::{Input, Message, NodeId, Order, Refusal, Term};

use crate::story::{MOMENT, SITES, Story, T, T0, THREE, newcomer};

#[test]
fn a_switchover_loses_nothing_and_waits_for_no_timer() {
    let mut story = Story::running(SITES);
    story.submit("x");
    story.order(Order::Switchover(story.id("b2"))).unwrap();
    assert_eq!(story.submit_to("a1", "y"), Err(Refusal::HandingOver));

    assert!(story.elect_after(1) < MOMENT);
    assert_eq!((story.sequencer(), story.term()), ("b2", Term(2)));
    assert!(story.processor().starts_with('a') && story.committed() == "x");
    assert_eq!(story.roster().preferred_site, "b");
    story.throughout(T0 + T, |story| story.term() == Term(2));
}

#[test]
fn a_commit_speaks_for_a_successor_only_if_it_is_in_sync() {
    for (successor, is_in_sync) in [("a2", true), ("a3", false)] {
        let mut story = Story::running("a1 a2 a3* b1");
        story.trap(successor, "a1", |message| matches!(message, Message::Ack { .. }));
        story.commit("x");
        story.order(Order::Switchover(story.id(successor))).unwrap();
        assert_eq!(story.comes_to(MOMENT, |story| story.node("a1").term() == Term(2)), is_in_sync);
    }
}

#[test]
fn a_switchover_to_the_sequencer_itself_changes_nothing() {
    let story = Story::running(THREE);
    assert!(story.probe("a1").ignores(Input::Order(Order::Switchover(story.id("a1")))));
}

#[test]
fn a_successor_that_does_not_catch_up_is_given_up_on() {
    let mut story = Story::running("a1 a2 a3*");
    story.hold_flushes("a3");
    story.submit("x");
    story.order(Order::Switchover(story.id("a3"))).unwrap();

    let takes_proposals = |story: &Story| story.node("a1").may_propose(&story.settings).is_ok();
    assert_eq!(story.within(2 * T, takes_proposals), T);
    story.commit("y");
}

#[test]
fn a_successor_must_be_a_voter_that_is_in_touch_and_willing() {
    let mut story = Story::running(SITES);
    story.crash("b2");
    story.give("a2", [Input::StandAside(true)]).unwrap();
    story.wait(2 * T);
    story.order(Order::Add(newcomer("b3"))).unwrap();
    story.start_newcomer("b3");
    story.wait(MOMENT);

    for unfit in ["b2", "a2", "b3"] {
        assert_eq!(story.order(Order::Switchover(story.id(unfit))), Err(Refusal::UnfitSuccessor));
    }
    assert_eq!(story.order(Order::Switchover(NodeId::new(9))), Err(Refusal::NoSuchMember));
    let at_a_follower = story.give("b1", [Input::Order(Order::Prefer("b".into()))]);
    assert_eq!(at_a_follower, Err(Refusal::NotSequencer));
}

#[test]
fn a_handover_of_another_term_is_ignored() {
    let story = Story::running(THREE);
    for term in [0, 2] {
        let handover = Message::Handover { term: Term(term), to: story.id("a2") };
        assert!(story.probe("a3").ignores_from("a1", handover));
    }
}

#[test]
fn a_sequencer_that_stands_aside_hands_over_within_its_site() {
    let mut story = Story::running("a1 b1 b2 a2 c1*");
    story.give("a1", [Input::StandAside(true)]).unwrap();

    assert!(story.elect_after(1) < MOMENT);
    assert_eq!(story.sequencer(), "a2");
    story.within(T / 4 + MOMENT, |story| story.in_sync() == "b1 b2 a2");
    story.crash("a1");
    story.commit("x");
}

#[test]
fn a_sequencer_that_stands_aside_passes_over_a_standby() {
    let mut story = Story::running("a1 a2* b1 b2 b3");
    story.crash("b2 b3");
    story.within(2 * T, |story| story.in_sync() == "a1 a2 b1");
    story.give("a1", [Input::StandAside(true)]).unwrap();
    story.elect_after(1);
    assert_eq!(story.sequencer(), "b1");
}

#[test]
fn a_processor_that_stands_aside_is_relieved_at_once_and_with_no_fault() {
    let mut story = Story::running(SITES);
    story.give("b1", [Input::StandAside(true)]).unwrap();
    story.within(MOMENT, |story| story.in_sync() == "a1 a2 b2" && story.processor() == "b2");

    story.throughout(T, |story| story.in_sync() == "a1 a2 b2");
    story.give("b1", [Input::StandAside(false)]).unwrap();
    story.within(T / 4, |story| story.in_sync() == "a1 a2 b1 b2");
    assert_eq!(story.faults("b1"), []);
}

#[test]
fn a_node_that_stands_aside_is_the_last_reserve() {
    let mut story = Story::running("a1 b1 c1*");
    story.give("b1", [Input::StandAside(true)]).unwrap();
    story.within(MOMENT, |story| story.in_sync() == "a1 c1");

    story.crash("c1");
    story.within(2 * T, |story| story.in_sync() == "a1 b1");
}

#[test]
fn the_role_returns_to_the_preferred_site_once_a_node_there_has_been_steady() {
    let mut story = Story::running(SITES);
    story.crash("a1 a2");
    story.elect_after(1);
    story.restart("a2");
    story.throughout(T0 / 2, |story| story.sequencer() == "b1");
    story.crash("a2");
    story.wait(2 * T);
    story.restart("a2");

    story.throughout(T0, |story| story.sequencer() == "b1");
    story.elect_after(2);
    assert_eq!(story.sequencer(), "a2");
}

#[test]
fn preferring_another_site_moves_the_role_to_a_node_that_has_been_steady_since_the_election() {
    let mut story = Story::running(SITES);
    story.crash("a1");
    story.elect_after(1);
    story.order(Order::Prefer("b".into())).unwrap();

    story.throughout(T0 - T, |story| story.term() == Term(2));
    story.elect_after(2);
    assert_eq!(story.sequencer(), "b1");
}

#[test]
fn a_site_with_no_member_cannot_be_preferred() {
    let mut story = Story::running(SITES);
    assert_eq!(story.order(Order::Prefer("B".into())), Err(Refusal::NoSuchMember));
    assert_eq!(story.roster().preferred_site, "a");
}

#[test]
fn a_new_roster_does_not_restart_a_steady_spell() {
    let mut story = Story::running(SITES);
    story.wait(T0);
    story.order(Order::Prefer("b".into())).unwrap();
    assert!(story.elect_after(1) < T / 4 + MOMENT);
}

/// `b1` leads, and `a1`, of the preferred site, has come back with a link to `b1` alone.
fn back_behind_one_link(cast: &str, site: &str) -> Story {
    let mut story = Story::running(cast);
    story.crash(site);
    story.elect_after(1);
    assert_eq!(story.sequencer(), "b1");
    story.cut("a1", "b2 c1 c2");
    story.restart(site);
    story
}

#[test]
fn the_role_is_not_handed_to_a_node_that_reaches_no_quorum_until_it_does() {
    let mut story = back_behind_one_link("a1 b1 b2 c1 c2", "a1");
    story.throughout(3 * T0, |story| story.node("b1").may_propose(&story.settings).is_ok());
    assert!(story.in_sync().contains("a1"));

    story.heal();
    assert!(story.elect_after(2) < T / 4 + MOMENT);
    assert_eq!((story.sequencer(), story.term()), ("a1", Term(3)));
}

#[test]
fn a_preferred_node_that_cannot_win_does_not_keep_out_one_that_can() {
    let mut story = back_behind_one_link("a1 a2 b1 b2 c1 c2 c3", "a1 a2");
    story.cut("a1", "c3");
    story.within(T0 + 3 * T, |story| story.is_led() && story.term() > Term(2));
    assert_eq!((story.sequencer(), story.term()), ("a2", Term(3)));
}

#[test]
fn a_successor_whose_answers_take_longer_than_a_heartbeat_is_handed_to() {
    let mut story = back_behind_one_link("a1 b1 b2 c1 c2", "a1");
    story.heal();
    story.move_away("a1", T * 2 / 5);
    story.within(T0 + 5 * T, |story| story.is_led() && story.sequencer() == "a1");
}
