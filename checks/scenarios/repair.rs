//! A damaged log is repaired from any peer, even where no sequencer can be elected without it.

use diarchy::protocol::{Index, Input, Message, Term, Timer};

use crate::story::{FIVE, MOMENT, Story, T, THREE, credential, slice, txid};

const WORDS: &str = "1 2 3 4 5 6 7 8";

/// The sequencer is gone, and `a2` needs the vote of `a3`, which has lost every command.
fn stranded(prepare: impl Fn(&mut Story)) -> Story {
    let mut story = Story::running(THREE);
    prepare(&mut story);
    story.commit(WORDS);
    story.crash("a1");
    story.damage("a3", 8);
    story
}

fn assert_recovers(story: &mut Story) {
    story.elect_after(1);
    story.within(T, |story| story.applied("a3").ends_with(WORDS));
}

#[test]
fn the_only_node_of_a_site_is_repaired_though_no_quorum_exists_without_it() {
    let mut story = Story::running("a1 a2 b1");
    story.commit("x y");
    story.crash("b1");
    story.wait(4 * T);
    assert!(!story.has_sequencer());
    story.damage("b1", 2);
    story.elect_after(1);
    story.commit("z");
    assert!(story.all_applied("x y z"));
}

#[test]
fn it_copies_from_a_peers_memory_disk_or_snapshot() {
    assert_recovers(&mut stranded(|story| story.settings.limits.batch = 1));
    assert_recovers(&mut stranded(|story| story.settings.limits.cache = 0));
    let mut story = stranded(|_| {});
    story.compact("a2", 0);
    assert_recovers(&mut story);
    assert_eq!(story.transfers, 1);
}

#[test]
fn a_long_copy_asks_for_each_batch_about_once() {
    let mut story = stranded(|story| {
        story.settings.limits.batch = 1;
        story.commit(&["x"; 400].join(" "));
    });
    // After a restart the peer cannot say that any of it is committed.
    story.crash("a2");
    story.restart("a2");
    let since = story.now();
    assert_recovers(&mut story);
    let fetches = story.sent("a3", since, |message| matches!(message, Message::Fetch { .. }));
    assert!((400..440).contains(&fetches.len()), "{}", fetches.len());
}

#[test]
fn a_damaged_peer_gives_what_it_still_has() {
    let mut story = Story::running(THREE);
    story.crash("a3");
    story.within(2 * T, |story| story.in_sync() == "a1 a2");
    story.commit("x y");
    story.isolate("a1");
    story.submit("never");
    story.wait(MOMENT);
    story.damage("a1", 1);
    story.damage("a2", 2);
    story.restart("a3");
    story.heal();

    story.elect_after(1);
    story.within(2 * T, |story| story.all_applied("x y"));
}

#[test]
fn a_peer_that_has_less_than_was_lost_does_not_end_the_repair() {
    let mut story = Story::running(THREE);
    story.commit("x");
    story.isolate("a2");
    story.wait(2 * T);
    story.commit("y");
    story.crash("a1");
    story.damage("a3", 3);
    story.heal();
    story.throughout(5 * T, |story| !story.has_sequencer());
    assert_eq!(story.node("a3").log().last(), story.node("a2").log().last());
}

#[test]
fn it_asks_only_a_peer_that_is_ahead_and_only_while_it_hears_no_sequencer() {
    let story = stranded(|_| {});
    let mut a3 = story.probe("a3");
    let call = |txid| Message::Credential { credential: credential(Term(7), txid), reply: false };
    let (own, ahead) = (a3.last(), txid(Term(1), Index(9)));
    assert!(a3.ignores_from("a2", call(own)));
    let fetch = Message::Fetch { round: Term(7), after: Index::ZERO };
    assert_eq!(a3.hear("a2", call(ahead)), [("a2".into(), fetch)]);

    let copy =
        |last| Message::Copy { round: Term(7), last, slice: slice(own, &[Term(1)], own.index) };
    assert!(a3.ignores_from("a2", copy(own)));
    a3.hear("a1", Message::Sync { term: Term(1), slice: slice(own, &[], own.index) });
    assert!(a3.ignores_from("a2", call(ahead)) && a3.ignores_from("a2", copy(ahead)));
}

#[test]
fn a_copy_from_a_later_term_brings_that_term() {
    let story = stranded(|_| {});
    let mut a3 = story.probe("a3");
    let (last, slice) = (txid(Term(3), Index(2)), slice(a3.last(), &[Term(3)], Index::ZERO));
    a3.hear("a2", Message::Copy { round: Term(4), last, slice });
    assert_eq!((a3.last(), a3.node.term()), (last, Term(3)));
    assert!(a3.node.takes_part_in_elections());
}

#[test]
fn what_a_copy_cuts_is_no_longer_acknowledged() {
    let mut story = Story::running(FIVE);
    story.commit("x y z");
    story.damage("a5", 1);
    let mut a5 = story.probe("a5");
    let (first, own) = (txid(Term(1), Index(1)), a5.last());
    let heartbeat =
        |previous| Message::Sync { term: Term(3), slice: slice(previous, &[], Index::ZERO) };
    a5.step(a5.letter("a1", heartbeat(own)));
    a5.step(Input::BatchEnd);
    a5.step(Input::Timer(Timer::NoSequencer));

    let (last, slice) = (txid(Term(2), Index(2)), slice(first, &[Term(2)], Index::ZERO));
    let sent = a5.hear("a2", Message::Copy { round: Term(4), last, slice });
    assert!(!sent.iter().any(|(_, message)| matches!(message, Message::Ack { .. })), "{sent:?}");
    let ack = Message::Ack { term: Term(3), index: first.index, aside: false };
    assert_eq!(a5.hear("a1", heartbeat(first)), [("a1".into(), ack)]);
}
