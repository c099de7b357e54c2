//! Replicas that need entries which only a snapshot holds.

use std::time::Duration;

use diarchy::protocol::{Checkpoint, Effect, Index, Input, Message, Term};

use crate::story::{MOMENT, Story, T, THREE, slice, txid};

/// `a1` is cut off with entries of its own, while the rest commit and compact past them.
fn left_behind(kept: u64) -> Story {
    let mut story = Story::running(THREE);
    story.isolate("a1");
    story.submit("stale stale");
    story.elect_after(1);
    story.commit("1 2 3 4 5");
    story.compact("a2 a3", kept);
    story.heal();
    story
}

fn is_offer(message: &Message) -> bool {
    matches!(message, Message::Offer { .. })
}

#[test]
fn one_transfer_replaces_a_stale_tail_and_replication_goes_on() {
    for kept in [0, 2] {
        let mut story = left_behind(kept);
        story.within(2 * T, |story| story.all_applied("1 2 3 4 5"));
        story.within(T, |story| story.in_sync() == THREE);
        story.commit("6");
        assert!(story.all_applied("1 2 3 4 5 6") && story.transfers == 1);
    }
}

#[test]
fn a_crash_at_any_moment_of_the_transfer_does_no_harm() {
    let mut story = left_behind(0);
    while story.applied("a1").is_empty() {
        story.wait(MOMENT);
        let mut crashed = story.clone();
        crashed.crash("a1");
        crashed.restart("a1");
        crashed.within(3 * T, |story| story.in_sync() == THREE);
        crashed.commit("6");
        assert!(crashed.all_applied("1 2 3 4 5 6") && crashed.transfers == 1);
        assert!(story.now() < 10 * T);
    }
}

#[test]
fn a_replica_that_holds_the_last_compacted_entry_needs_no_snapshot() {
    let mut story = Story::running("a1 a2 a3*");
    story.commit("1");
    story.isolate("a3");
    story.commit("2");
    story.compact("a1", 1);
    story.heal();

    story.within(T / 4 + MOMENT, |story| story.all_applied("1 2"));
    assert!(story.sent("a1", Duration::ZERO, is_offer).is_empty());
}

#[test]
fn an_offer_is_acknowledged_whether_or_not_the_snapshot_is_needed() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let agreed = a2.last();
    a2.hear("a1", Message::Sync { term: Term(1), slice: slice(agreed, &[Term(1)], Index::ZERO) });
    let ack = |index| [("a1 a3".to_owned(), Message::Ack { term: Term(2), index, aside: false })];
    let fetch = Effect::FetchSnapshot(story.id("a3"));

    assert_eq!(
        a2.hear("a3", Message::Offer { term: Term(2), base: txid(Term(2), agreed.index + 1) }),
        ack(Index::ZERO)
    );
    assert!(a2.effects.contains(&fetch));
    assert_eq!(
        a2.hear("a3", Message::Offer { term: Term(2), base: a2.last() }),
        ack(agreed.index + 1)
    );
    assert!(!a2.effects.contains(&fetch));
}

#[test]
fn a_snapshot_that_brings_nothing_new_is_ignored() {
    let mut story = Story::running(THREE);
    let old = story.node("a1").log().checkpoint();
    story.commit("x");
    story.compact("a2", 0);
    let mut a2 = story.probe("a2");
    a2.hear(
        "a1",
        Message::Sync { term: Term(1), slice: slice(a2.last(), &[Term(1)], Index::ZERO) },
    );

    assert!(a2.ignores(Input::Fetched(old.clone())));
    assert!(a2.ignores(Input::Fetched(Checkpoint { last: a2.last(), ..old })));
}

#[test]
fn a_snapshot_restarts_the_log_on_disk_in_the_snapshots_term() {
    let story = left_behind(0);
    let snapshot = story.node("a2").log().checkpoint();
    let mut a1 = story.probe("a1");
    a1.give(Input::Fetched(snapshot.clone()));

    let [Effect::Restore(restored), Effect::Flush(write), _] = &a1.effects[..] else { panic!() };
    assert_eq!((restored, write.restart_after), (&snapshot, Some(snapshot.last)));
    assert_eq!((write.ballot.term, a1.node.commit()), (Term(2), snapshot.last.index));
}

#[test]
fn no_sync_cuts_into_what_is_committed() {
    let mut story = Story::running(THREE);
    let earlier = story.node("a2").log().last();
    story.commit("x");
    let mut a2 = story.probe("a2");
    let last = a2.last();

    let answer = a2.hear(
        "a3",
        Message::Sync { term: Term(2), slice: slice(earlier, &[Term(2)], Index::ZERO) },
    );
    assert_eq!(answer, [("a3".into(), Message::Reject { term: Term(2), hint: last.index })]);
    assert_eq!(a2.last(), last);
}

#[test]
fn a_node_restarts_from_its_snapshot_and_still_feeds_the_entries_that_it_kept() {
    let mut story = Story::running(THREE);
    story.crash("a1");
    story.elect_after(1);
    story.commit("1 2");
    story.compact("a2", (story.node("a2").commit() - 1).0);
    story.crash("a2 a3");
    story.restart("a1 a2");

    story.elect_after(2);
    story.within(MOMENT, |story| story.all_applied("1 2"));
    assert_eq!(story.transfers, 0);
}
