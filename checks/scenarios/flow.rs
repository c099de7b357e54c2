//! Batches, windows, resends and the bounds on memory.

use diarchy::protocol::{
    Effect, Entry, Index, Input, Message, Newcomer, Order, Refusal, Term, Timer,
};

use crate::story::{HOP, MOMENT, Story, T, THREE, command, newcomer, slice};

/// What a command of one letter counts for.
const LETTER: usize = Entry::OVERHEAD + 1;

fn is_batch(message: &Message) -> bool {
    matches!(message, Message::Sync { slice, .. } if !slice.entries.is_empty())
}

#[test]
fn a_burst_is_split_into_batches() {
    let mut story = Story::running(THREE);
    story.settings.limits.batch = 2 * LETTER;
    let start = story.now();
    story.commit("1 2 3 4 5");
    assert_eq!(story.sent("a1", start, is_batch).len(), 3);
}

#[test]
fn a_replica_is_sent_one_window_and_holds_nobody_else_back() {
    let mut story = Story::running("a1 a2 a3*");
    story.settings.limits.batch = LETTER;
    story.settings.limits.window = 3 * LETTER;
    story.slow_flushes("a3", T / 2);
    let before = story.node("a3").log().last().index;
    let received = |story: &Story| story.node("a3").log().last().index - before;

    story.commit("1 2 3 4 5 6 7 8");
    assert_eq!(received(&story), 3);
    story.wait(T / 2);
    assert_eq!(received(&story), 4, "its first flush held one entry");
    story.within(3 * T, |story| story.all_applied("1 2 3 4 5 6 7 8"));
}

#[test]
fn a_full_backlog_refuses_proposals_until_it_drains() {
    let mut story = Story::running(THREE);
    story.settings.limits.backlog = 2 * LETTER;
    story.submit("1 2");
    assert_eq!(story.node("a1").log().backlog(), 2 * LETTER);
    assert_eq!(story.submit_to("a1", "3"), Err(Refusal::Overloaded));

    story.wait(MOMENT);
    story.commit("4");
    assert_eq!(story.committed(), "1 2 4");
}

#[test]
fn a_lost_batch_is_resent_once_however_many_behind_it_are_rejected() {
    let mut story = Story::running(THREE);
    story.cut("a1", "a3");
    story.submit("1");
    story.wait(MOMENT);
    story.heal();
    let start = story.now();
    for word in ["2", "3", "4"] {
        story.submit(word);
    }

    story.within(MOMENT, |story| story.all_applied("1 2 3 4"));
    assert_eq!(story.sent("a1", start, is_batch), ["a2 a3", "a2 a3", "a2 a3", "a3"]);
}

#[test]
fn a_lost_last_batch_is_resent_at_every_heartbeat() {
    let mut story = Story::running(THREE);
    story.settings.limits.window = LETTER;
    story.trap("a1", "a3", is_batch);
    story.submit("x");
    story.wait(T / 2);
    story.heal();
    story.within(T / 4, |story| story.all_applied("x"));
}

#[test]
fn an_ack_that_overtakes_a_reject_spares_the_resend() {
    let story = Story::running(THREE);
    let mut a1 = story.probe("a1");
    a1.step(a1.letter("a3", Message::Reject { term: Term(1), hint: Index::ZERO }));
    let ack = Message::Ack { term: Term(1), index: a1.last().index, aside: false };
    assert_eq!(a1.hear("a3", ack), []);
}

#[test]
fn entries_that_have_left_memory_are_loaded_from_disk() {
    let mut story = Story::running("a1 a2 a3*");
    story.settings.limits.cache = 2 * LETTER;
    story.settings.limits.batch = 2 * LETTER;
    story.isolate("a3");
    story.commit("1 2 3 4 5 6 7");
    let log = story.node("a1").log();
    assert_eq!(log.first_cached(), log.last().index - 1);

    story.heal();
    story.within(T / 4 + MOMENT, |story| story.all_applied("1 2 3 4 5 6 7"));
}

#[test]
fn one_load_fills_the_window_and_goes_out_in_batches() {
    let mut story = Story::running(THREE);
    story.settings.limits.cache = 0;
    story.commit("1 2 3 4 5 6 7");
    story.settings.limits.batch = 2 * LETTER;
    story.settings.limits.window = 5 * LETTER;
    let (mut a1, peer) = (story.probe("a1"), story.id("a3"));
    let last = a1.last().index;
    let load = |first, letters| Effect::Load { peer, first, last, weight: letters * LETTER };

    a1.hear("a3", Message::Reject { term: Term(1), hint: last - 7 });
    assert_eq!(a1.effects, [load(last - 6, 5)]);
    let entries = vec![command(Term(1), "x"); 5];
    let sent = a1.give(Input::Loaded { peer, first: last - 6, entries });
    let shape = |message: &Message| match message {
        Message::Sync { slice, .. } => (last - slice.previous.index, slice.entries.len()),
        other => panic!("{other:?}"),
    };
    assert_eq!(sent.iter().map(|(_, it)| shape(it)).collect::<Vec<_>>(), [(7, 2), (5, 2), (3, 1)]);
    a1.hear("a3", Message::Ack { term: Term(1), index: last - 3, aside: false });
    assert!(a1.effects.contains(&load(last - 1, 4)), "{:?}", a1.effects);

    story.settings.limits.window = 1;
    let mut a1 = story.probe("a1");
    a1.hear("a3", Message::Reject { term: Term(1), hint: last - 7 });
    assert_eq!(a1.effects, [load(last - 6, 2)], "a load is never less than a batch");
}

#[test]
fn a_load_that_is_answered_during_a_round_is_cut_to_one_batch() {
    let mut story = Story::running(THREE);
    story.commit("1 2 3 4 5");
    story.settings.limits.batch = 2 * LETTER;
    let (mut a2, peer) = (story.probe("a2"), story.id("a3"));
    a2.fire(Timer::NoSequencer);
    let (first, entries) = (a2.last().index - 4, vec![command(Term(1), "x"); 5]);
    let sent = a2.give(Input::Loaded { peer, first, entries });
    let [(_, Message::Copy { slice, .. })] = &sent[..] else { panic!("{sent:?}") };
    assert_eq!(slice.entries.len(), 2);
}

#[test]
fn one_load_is_asked_for_at_a_time_and_an_answer_that_no_longer_fits_is_not_sent() {
    let mut story = Story::running(THREE);
    story.settings.limits.cache = 0;
    story.commit("x y");
    let (mut a1, peer) = (story.probe("a1"), story.id("a3"));
    let last = a1.last().index;
    let load = [Effect::Load { peer, first: last, last, weight: story.settings.limits.window }];

    a1.hear("a3", Message::Reject { term: Term(1), hint: last - 1 });
    assert_eq!(a1.effects, load);
    assert!(a1.ignores(Input::BatchEnd));
    a1.give(Input::Loaded { peer, first: last - 1, entries: vec![command(Term(1), "x")] });
    assert_eq!(a1.effects, load);
    a1.give(Input::Loaded { peer, first: last, entries: vec![] });
    assert_eq!(a1.effects, load);
    assert_eq!(a1.fire(Timer::Heartbeat).len(), 2, "a3 gets a heartbeat of its own");
}

#[test]
fn a_replica_whose_disk_hangs_holds_a_bounded_backlog_whatever_it_is_sent() {
    let mut story = Story::running(THREE);
    story.settings.limits.backlog = 2 * LETTER;
    story.settings.limits.window = 3 * LETTER;
    let mut a3 = story.probe("a3");
    for _ in 0..20 {
        a3.step(a3.letter(
            "a1",
            Message::Sync { term: Term(1), slice: slice(a3.last(), &[Term(1)], Index::ZERO) },
        ));
        a3.step(Input::BatchEnd);
    }
    assert_eq!(a3.node.log().backlog(), 5 * LETTER);
}

#[test]
fn a_replica_with_a_great_backlog_and_an_idle_disk_still_takes_entries() {
    let mut story = Story::running(THREE);
    story.commit("1 2 3 4 5");
    story.settings.limits.backlog = LETTER;
    story.settings.limits.window = LETTER;
    story.crash("a3");
    story.restart("a3");
    story.commit("6");
}

#[test]
fn a_roster_counts_for_its_text_so_that_a_batch_of_them_is_no_larger_than_any_other() {
    let mut story = Story::running("a1");
    let address = "x".repeat(1000);
    story.order(Order::Add(Newcomer { address, ..newcomer("a2") })).unwrap();

    let text = "a1 a a1:7000 a2 a".replace(' ', "").len() + 1000;
    assert_eq!(story.node("a1").log().backlog(), 3 * Entry::OVERHEAD + text);
}

#[test]
fn a_replica_whose_log_is_both_short_and_different_is_repaired() {
    let mut story = Story::running(THREE);
    story.settings.limits.batch = 1;
    story.isolate("a1");
    story.submit("stale");
    story.elect_after(1);
    story.commit("1 2 3 4 5");
    story.compact("a2", 5);
    story.heal();

    // The first batch after its end is rejected for differing, and the rest for lying beyond it.
    story.within(2 * T, |story| story.all_applied("1 2 3 4 5"));
}

#[test]
fn a_second_loss_is_repaired_at_once_if_the_first_resend_was_acknowledged() {
    let mut story = Story::running(THREE);
    for (lost, next) in [("1", "2"), ("3", "4")] {
        story.cut("a1", "a3");
        story.submit(lost);
        story.wait(HOP);
        story.heal();
        story.commit(next);
    }
}

#[test]
fn an_ack_for_what_came_before_a_lost_batch_brings_no_second_resend() {
    let story = Story::running(THREE);
    let mut a1 = story.probe("a1");
    let index = a1.last().index;
    a1.give(Input::Propose("x".into()));
    assert_eq!(a1.hear("a3", Message::Reject { term: Term(1), hint: index }).len(), 1);

    a1.hear("a3", Message::Ack { term: Term(1), index, aside: false });
    assert_eq!(a1.hear("a3", Message::Reject { term: Term(1), hint: index }), []);
}

#[test]
fn only_a_light_in_sync_replicas_ack_to_the_sequencer_may_linger() {
    let mut story = Story::running("a1 a2 a3* b1");
    let ack = |aside| Message::Ack { term: Term(1), index: Index(1), aside };
    let lingers = |story: &Story, from: &str, to: &str, message: Message| {
        story.node(from).may_linger(&story.settings, story.id(to), &message)
    };
    assert!(lingers(&story, "a2", "a1", ack(false)));
    assert!(!lingers(&story, "a2", story.processor(), ack(false)));
    assert!(!lingers(&story, "a2", "a1", ack(true)));
    assert!(!lingers(&story, "a3", "a1", ack(false)));
    assert!(!lingers(&story, "b1", "a1", Message::Commit { term: Term(1), index: Index(1) }));

    story.hold_flushes("b1");
    story.submit("x");
    story.wait(MOMENT);
    story.settings.limits.batch = story.node("a2").log().backlog();
    assert!(!lingers(&story, "a2", "a1", ack(false)));
}
