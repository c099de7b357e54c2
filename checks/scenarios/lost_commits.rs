//! Disks forgot, nothing showed it, and a new history began. The node with the old one keeps it.

use diarchy::protocol::{Event, Index, Input, Message, Term, Txid};

use crate::story::{MOMENT, Story, T, THREE, slice, txid};

const OLD: &str = "1 2 3 4 5 6 7 8";

/// `a2` and `a3` go on in term 2 without `OLD`, which `a1` has committed. It is cut off.
fn forked(prepare: impl Fn(&mut Story), go_on: impl Fn(&mut Story)) -> Story {
    let mut story = Story::running(THREE);
    let mut old = story.clone();
    old.commit(OLD);
    prepare(&mut old);
    story.crash("a1");
    story.elect_after(1);
    go_on(&mut story);
    story.isolate("a1");
    story.transplant("a1", &old);
    story
}

fn reports(story: &Story) -> usize {
    story.events("a1").iter().filter(|event| matches!(event, Event::CommitsLost { .. })).count()
}

fn assert_kept(story: &mut Story) {
    let last = story.node("a1").log().last();
    story.heal();
    story.within(T, |story| story.node("a1").is_frozen());
    story.wait(MOMENT);
    let since = story.now();
    story.commit("more");
    story.throughout(4 * T, |story| story.node("a1").log().last() == last);
    assert_eq!((reports(story), story.sent("a1", since, |_| true).len()), (1, 0));
}

#[test]
fn it_is_noticed_whether_the_new_log_is_shorter_or_longer() {
    for words in ["x", "x x x x x x x x x x x x"] {
        assert_kept(&mut forked(|_| {}, |story| story.commit(words)));
        assert_kept(&mut forked(|old| old.compact("a1", 0), |story| story.commit(words)));
    }
}

#[test]
fn a_sequencer_whose_last_entry_is_never_committed_shows_one_that_is() {
    let mut story = forked(|_| {}, |story| story.hold_flushes("a3"));
    story.submit("x");
    story.wait(MOMENT);
    story.heal();
    story.within(T / 2, |story| story.node("a1").is_frozen());
}

#[test]
fn an_offer_shows_it_if_the_snapshot_ends_within_what_was_committed() {
    let story = forked(|_| {}, |_| {});
    let mut a1 = story.probe("a1");
    assert_eq!(a1.hear("a2", Message::Offer { term: Term(2), base: txid(Term(2), Index(2)) }), []);
    assert!(a1.node.is_frozen());

    let mut a1 = story.probe("a1");
    a1.give(Input::Fetched(story.node("a2").log().checkpoint()));
    assert!(a1.node.is_frozen());
}

#[test]
fn a_snapshot_that_ends_later_is_judged_by_where_its_terms_began() {
    let story = forked(|old| old.compact("a1", 0), |story| story.commit(&["x"; 20].join(" ")));
    let snapshot = story.node("a2").log().checkpoint();
    let freezes = |starts: &[(u64, u64)]| {
        let term_starts = starts.iter().map(|it| txid(Term(it.0), Index(it.1))).collect();
        let mut a1 = story.probe("a1");
        a1.hear("a2", Message::Offer { term: Term(2), base: snapshot.last });
        a1.give(Input::Lineage { peer: story.id("a2"), term_starts, commit: snapshot.last.index });
        a1.give(Input::Fetched(snapshot.clone()));
        assert_eq!(a1.node.is_frozen(), a1.last() != snapshot.last);
        a1.node.is_frozen()
    };
    assert!(freezes(&[(1, 1), (2, 2)]) && freezes(&[(1, 1), (2, 9)]) && freezes(&[(2, 2)]));
    assert!(!freezes(&[(1, 1), (2, 10)]) && !freezes(&[(2, 10)]) && !freezes(&[]));
}

#[test]
fn a_term_that_is_held_twice_shows_in_its_sequencer_or_in_its_entries() {
    let mut story = Story::running(THREE);
    story.crash("a3");
    story.within(2 * T, |story| story.in_sync() == "a1 a2");
    story.commit("y");
    let last = story.node("a2").log().last();
    let before = Txid { index: last.index - 1, ..last };
    for (sender, terms, is_proof) in
        [("a3", &[][..], true), ("a1", &[Term(1)], true), ("a1", &[], false)]
    {
        let mut a2 = story.probe("a2");
        a2.hear(sender, Message::Sync { term: Term(1), slice: slice(before, terms, Index::ZERO) });
        assert_eq!(a2.node.is_frozen(), is_proof);
    }
}

#[test]
fn entries_that_their_sender_has_not_committed_prove_nothing() {
    let mut story = Story::running(THREE);
    story.commit(OLD);
    for (commit, is_proof) in [(1, false), (2, true)] {
        let mut a2 = story.probe("a2");
        let slice = slice(txid(Term(1), Index(1)), &[Term(2)], Index(commit));
        a2.hear("a3", Message::Sync { term: Term(2), slice });
        assert_eq!((a2.node.is_frozen(), a2.last().index), (is_proof, Index(9)));
    }
}
