//! Nodes that come back without what they promised with.

use diarchy::protocol::{Envelope, Incarnation, Index, Input, LogSlice, Message, Term, Timer};

use crate::story::{MOMENT, Story, T, THREE, credential, slice, txid};

#[test]
fn a_wiped_node_is_not_counted_as_its_old_self() {
    let mut story = Story::running(THREE);
    story.commit("x");
    story.wipe("a3");
    story.within(2 * T, |story| story.in_sync() == "a1 a2");

    story.crash("a1");
    story.throughout(5 * T, |story| !story.has_sequencer());
    story.restart("a1");
    story.elect_after(1);
    assert_eq!(story.applied(story.sequencer()), "x");
}

#[test]
fn two_wiped_nodes_begin_no_second_history() {
    let mut story = Story::running(THREE);
    story.commit("x");
    story.crash("a1");
    story.wipe("a2");
    story.wipe("a3");
    story.throughout(5 * T, |story| !story.has_sequencer());
    story.restart("a1");
    story.throughout(5 * T, |story| !story.has_sequencer());
}

#[test]
fn nothing_that_is_counted_is_taken_from_another_incarnation() {
    let mut story = Story::running(THREE);
    story.crash("a2");
    story.restart("a2");
    let last = txid(Term(1), Index(1));
    for message in [
        Message::Credential { credential: credential(Term(2), last), reply: false },
        Message::Endorse { round: Term(2), txid: last },
        Message::Vote { term: Term(2), txid: last },
        Message::Ack { term: Term(2), index: Index(1), aside: false },
        Message::Reject { term: Term(2), hint: Index::ZERO },
    ] {
        let forged = Envelope { from: story.id("a3"), incarnation: Incarnation(99), message };
        assert!(story.probe("a2").ignores(Input::Message(forged)));
    }
}

#[test]
fn a_node_whose_log_shows_it_to_be_an_impostor_keeps_silent() {
    let mut story = Story::running(THREE);
    let entries = story.node("a1").log().entries_from(Index(1)).cloned().collect();
    story.wipe("a3");
    let mut a3 = story.probe("a3");
    let slice = LogSlice { entries, ..slice(txid(Term::ZERO, Index::ZERO), &[], Index::ZERO) };

    assert_eq!(a3.hear("a1", Message::Sync { term: Term(1), slice }), []);
    assert!(a3.node.is_impostor());
    assert_eq!(a3.fire(Timer::NoSequencer), []);
    assert_eq!(a3.hear("a2", Message::RequestVote { term: Term(2), txid: a3.last() }), []);
}

#[test]
fn a_node_with_a_damaged_log_elects_nobody_until_it_is_repaired() {
    let mut story = Story::running(THREE);
    story.isolate("a2");
    story.wait(2 * T);
    story.commit("x y");
    story.crash("a1");
    story.damage("a3", 3);
    story.heal();
    story.throughout(5 * T, |story| !story.has_sequencer());

    story.restart("a1");
    story.elect_after(1);
    story.within(T, |story| story.all_applied("x y"));
    story.wait(MOMENT);
    story.crash("a1 a3");
    story.restart("a3");
    story.elect_after(story.node("a3").term().0);
}

#[test]
fn a_repair_is_finished_only_when_the_log_is_as_far_as_it_was() {
    let mut story = Story::running(THREE);
    story.commit("x y");
    story.damage("a3", 2);
    let mut a3 = story.probe("a3");
    for is_repaired in [false, true] {
        a3.hear(
            "a1",
            Message::Sync { term: Term(1), slice: slice(a3.last(), &[Term(1)], Index::ZERO) },
        );
        assert_eq!(a3.node.takes_part_in_elections(), is_repaired);
    }
}

#[test]
fn a_snapshot_repairs_a_damaged_log() {
    let mut story = Story::running(THREE);
    story.commit("x y");
    story.compact("a1", 0);
    story.damage("a3", 2);
    story.within(2 * T, |story| story.node("a3").takes_part_in_elections());
    assert_eq!(story.applied("a3"), "x y");
}

#[test]
fn commits_do_not_wait_for_a_long_repair() {
    let mut story = Story::running(THREE);
    story.commit("x y");
    story.wait(T / 4);
    story.compact("a1", 0);
    story.damage("a3", 2);
    story.transfer_time = 10 * T;
    story.submit("z");

    story.within(2 * T, |story| story.committed() == "x y z");
}

#[test]
fn a_sequencer_is_followed_though_an_old_roster_gave_its_number_to_another() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let message = Message::Sync { term: Term(2), slice: slice(a2.last(), &[Term(2)], Index::ZERO) };
    let from = story.id("a3");
    a2.give(Input::Message(Envelope { from, incarnation: Incarnation(99), message }));
    assert_eq!((a2.node.sequencer(), a2.last().term), (Some(from), Term(2)));
}
