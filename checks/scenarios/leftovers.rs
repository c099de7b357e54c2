//! What was gathered under one roster is not counted under another.

use diarchy::protocol::{
    Envelope, Incarnation, Index, Input, LogSlice, Message, Order, Role, Term,
};

use crate::story::{FIVE, MOMENT, SITES, Story, T, THREE, newcomer, slice, txid};

#[test]
fn a_waiver_ends_with_a_snapshot() {
    let mut story = Story::running(SITES);
    story.isolate("b2");
    story.wait(2 * T);
    story.commit("x");
    let mut b2 = story.probe("b2");
    b2.give(Input::Order(Order::Waive));
    assert_eq!(b2.node.min_sites(), 1);
    b2.give(Input::Fetched(story.node("a1").log().checkpoint()));
    assert_eq!(b2.node.min_sites(), 2);
}

#[test]
fn a_waiver_ends_when_a_cut_brings_back_an_earlier_roster() {
    let mut story = Story::running(SITES);
    let shared = story.node("b2").log().last();
    story.isolate("a1 b2");
    story.order(Order::Prefer("b".into())).unwrap();
    story.wait(MOMENT);
    let mut b2 = story.probe("b2");
    b2.give(Input::Order(Order::Waive));
    b2.hear("b1", Message::Sync { term: Term(2), slice: slice(shared, &[Term(2)], Index::ZERO) });
    assert_eq!((b2.node.roster().preferred_site.as_str(), b2.node.min_sites()), ("a", 2));
}

#[test]
fn endorsements_end_with_their_roster() {
    let mut story = Story::running(FIVE);
    let before = story.clone();
    let mut a2 = before.probe("a2");
    let previous = a2.last();
    let endorsement = Message::Endorse { round: Term(2), txid: previous };
    a2.hear("a3", endorsement.clone());
    a2.hear("a4", endorsement.clone());

    story.order(Order::Remove(story.id("a5"))).unwrap();
    let entries = story.node("a1").log().entries_from(previous.index + 1).cloned().collect();
    let slice = LogSlice { previous, entries, commit: previous.index };
    let (mut restored, mut unchanged) = (a2.clone(), a2.clone());
    a2.hear("a1", Message::Sync { term: Term(1), slice });
    story.wait(MOMENT);
    restored.give(Input::Fetched(story.node("a1").log().checkpoint()));

    for (probe, role) in [
        (&mut a2, Role::Follower),
        (&mut restored, Role::Follower),
        (&mut unchanged, Role::Candidate),
    ] {
        probe.hear("a1", endorsement.clone());
        assert_eq!(probe.node.role(), role);
    }
}

#[test]
fn no_endorsements_make_a_candidate_in_a_term_that_its_log_has_an_entry_of() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    a2.hear(
        "a1",
        Message::Sync { term: Term(2), slice: slice(a2.last(), &[Term(2)], Index::ZERO) },
    );
    for endorser in ["a1", "a3"] {
        a2.hear(endorser, Message::Endorse { round: Term(2), txid: txid(Term(1), Index(1)) });
    }
    assert_eq!(a2.node.role(), Role::Follower);
}

#[test]
fn a_newcomer_inherits_no_ack_from_the_last_holder_of_its_number() {
    let mut story = Story::running(THREE);
    story.order(Order::Add(newcomer("a4"))).unwrap();
    story.start_newcomer("a4");
    story.within(T, |story| story.voters() == "a1 a2 a3 a4");
    story.wait(MOMENT);
    story.crash("a4");
    let number = story.id("a4");
    assert!(story.node("a1").acknowledged_by(number) > Index::ZERO);

    for _ in 0..61 {
        let old = story.roster().named("a4").unwrap().id;
        story.order(Order::Replace(old, newcomer("a4"))).unwrap();
        story.wait(MOMENT);
    }
    assert_eq!(story.roster().named("a4").unwrap().id, number);
    assert_eq!(story.node("a1").recollection_of(number), None);
}

#[test]
fn acks_from_two_data_folders_are_not_added_up_before_a_roster_records_one() {
    let mut story = Story::running(THREE);
    story.order(Order::Add(newcomer("a4"))).unwrap();
    let (from, mut a1) = (story.roster().named("a4").unwrap().id, story.probe("a1"));
    for (folder, index) in [(1, 1), (2, 2)] {
        let message = Message::Ack { term: Term(1), index: Index(index), aside: false };
        a1.give(Input::Message(Envelope { from, incarnation: Incarnation(folder), message }));
    }
    assert_eq!(a1.node.acknowledged_by(from), Index(1));
}
