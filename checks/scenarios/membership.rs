//! Adding, removing and replacing members.

use diarchy::protocol::{
    Index, MAX_MEMBERS, Message, Newcomer, NodeId, Order, Refusal, Role, RosterReason, Term,
};

use crate::story::{FIVE, HOP, MOMENT, Story, T, THREE, newcomer};

#[test]
fn a_newcomer_catches_up_before_it_votes() {
    let mut story = Story::running(THREE);
    story.commit("x");
    story.order(Order::Add(newcomer("a4"))).unwrap();
    assert_eq!(story.reasons().pop(), Some(RosterReason::Ordered));
    story.commit("y");
    story.throughout(2 * T, |story| story.voters() == THREE);

    story.start_newcomer("a4");
    assert!(!story.node("a4").takes_part_in_elections());
    story.within(T, |story| story.voters() == "a1 a2 a3 a4");
    assert_eq!(story.applied("a4"), "x y");
    let recorded = story.roster().named("a4").unwrap().incarnation;
    assert_eq!(recorded, Some(story.node("a4").incarnation()));

    story.wait(MOMENT);
    story.crash("a1");
    story.elect_after(1);
}

#[test]
fn a_removed_member_is_sent_nothing_and_disturbs_nobody() {
    let mut story = Story::running(FIVE);
    story.order(Order::Remove(story.id("a2"))).unwrap();
    story.commit("x");
    assert_eq!(story.voters(), "a1 a3 a4 a5");
    story.throughout(3 * T, |story| story.term() == Term(1) && story.applied("a2").is_empty());

    story.crash("a1");
    story.elect_after(1);
    assert_eq!((story.sequencer(), story.term()), ("a3", Term(2)));
}

#[test]
fn a_replacement_gets_a_new_number_so_the_old_disk_counts_for_nothing() {
    let mut story = Story::running(THREE);
    let old = story.id("a3");
    story.crash("a3");
    story.order(Order::Replace(old, newcomer("a4"))).unwrap();
    story.start_newcomer("a4");
    story.within(T, |story| story.voters() == "a1 a2 a4");
    assert_eq!(story.id("a4"), NodeId::new(3));

    story.wait(MOMENT);
    story.crash("a1 a4");
    story.restart("a3");
    story.throughout(5 * T, |story| !story.has_sequencer());
}

#[test]
fn numbers_go_round_and_pass_over_those_in_use() {
    let mut story = Story::running(THREE);
    story.order(Order::Add(newcomer("a4"))).unwrap();
    let mut numbers = Vec::new();
    for _ in 0..62 {
        let old = story.roster().named("a4").unwrap().id;
        story.order(Order::Replace(old, newcomer("a4"))).unwrap();
        numbers.push(story.roster().named("a4").unwrap().id.number());
    }
    assert_eq!(numbers, (4..64).chain([3, 4]).collect::<Vec<_>>());
}

#[test]
fn voters_change_only_after_the_last_change_has_committed() {
    let mut story = Story::running(FIVE);
    story.order(Order::Remove(story.id("a5"))).unwrap();
    assert_eq!(story.order(Order::Remove(story.id("a4"))), Err(Refusal::ChangePending));

    story.wait(MOMENT);
    assert_eq!(story.order(Order::Remove(story.id("a4"))), Ok(()));
}

#[test]
fn voters_change_only_after_an_entry_of_this_term_has_committed() {
    let mut story = Story::running(FIVE);
    story.crash("a1");
    story.within(2 * T, Story::has_sequencer);
    assert_eq!(story.order(Order::Remove(story.id("a1"))), Err(Refusal::ChangePending));

    story.wait(MOMENT);
    assert_eq!(story.order(Order::Remove(story.id("a1"))), Ok(()));
}

#[test]
fn an_order_that_cannot_be_carried_out_is_refused_with_the_reason() {
    let mut story = Story::running("a1 a2 a3 a4 b1");
    story.crash("a3 a4");
    story.wait(2 * T);
    let refusals = [
        (Order::Remove(story.id("a1")), Refusal::IsSequencer),
        (Order::Remove(NodeId::new(9)), Refusal::NoSuchMember),
        (Order::Remove(story.id("b1")), Refusal::WouldLoseSite),
        (Order::Remove(story.id("a2")), Refusal::WouldLoseQuorum),
        (Order::Add(Newcomer { name: "a2".into(), ..newcomer("a9") }), Refusal::AlreadyMember),
        (Order::Add(Newcomer { name: "a9".into(), ..newcomer("a2") }), Refusal::AlreadyMember),
    ];
    let last = story.node("a1").log().last();
    for (order, refusal) in refusals {
        assert_eq!(story.order(order), Err(refusal));
    }
    assert_eq!(story.node("a1").log().last(), last);
    assert_eq!(story.order(Order::Remove(story.id("a3"))), Ok(()));
}

#[test]
fn a_cluster_has_at_most_fifteen_members() {
    let mut story = Story::running(THREE);
    for number in 4..=MAX_MEMBERS {
        story.order(Order::Add(newcomer(&format!("a{number}")))).unwrap();
    }
    assert_eq!(story.order(Order::Add(newcomer("a16"))), Err(Refusal::TooManyMembers));
}

#[test]
fn a_newcomer_is_no_voter_until_it_holds_its_own_admission() {
    let mut story = Story::running(THREE);
    story.settings.limits.batch = 1;
    story.order(Order::Add(newcomer("a4"))).unwrap();
    story.start_newcomer("a4");
    story.wait(HOP);
    story.trap(
        "a1",
        "a4",
        |message| matches!(message, Message::Sync { slice, .. } if slice.previous.index == Index(1)),
    );
    story.throughout(T, |story| story.voters() == THREE);
    assert_eq!(story.node("a1").acknowledged_by(story.id("a4")), Index(1), "it has all the rest");
}

#[test]
fn endorsements_that_were_too_few_do_not_become_a_quorum_when_voters_leave() {
    let mut story = Story::running(FIVE);
    story.order(Order::Switchover(story.id("a5"))).unwrap();
    story.elect_after(1);
    story.wait(MOMENT);

    // a1 wins with a4 and a5. a2 and a3 endorse a2, and never vote.
    story.cut("a1", "a2 a3");
    story.trap("a3", "a2", |message| matches!(message, Message::Endorse { .. }));
    story.crash("a5");
    story.restart("a5");
    story.elect_after(2);
    assert_eq!((story.sequencer(), story.term()), ("a1", Term(3)));

    story.heal();
    story.within(3 * T, |story| story.in_sync() == FIVE);
    for leaver in ["a4", "a5"] {
        story.order(Order::Remove(story.id(leaver))).unwrap();
        story.wait(MOMENT);
    }
    story.commit("x");
    assert_eq!(story.voters(), THREE);

    story.cut("a1", "a2 a3");
    story.deliver_trapped();
    story.throughout(T / 2, |story| story.node("a2").role() == Role::Follower);
}
