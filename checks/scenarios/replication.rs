//! From a proposal to its commit.

use diarchy::protocol::{Effect, Index, Input, Message, Refusal, Term, Time, Timer};

use crate::story::{HOP, MOMENT, SITES, Story, T, THREE, slice, txid};

fn is_batch(message: &Message) -> bool {
    matches!(message, Message::Sync { slice, .. } if !slice.entries.is_empty())
}

fn is_ack(message: &Message) -> bool {
    matches!(message, Message::Ack { .. })
}

fn is_commit(message: &Message) -> bool {
    matches!(message, Message::Commit { .. })
}

#[test]
fn the_processor_is_in_another_site_and_commits_after_one_crossing() {
    let mut story = Story::running("a1 b1");
    assert_eq!((story.sequencer(), story.processor()), ("a1", "b1"));
    assert!(story.node("b1").is_processor() && !story.node("a1").is_processor());

    story.submit("x");
    let took = story.within(MOMENT, |story| story.applied("b1") == "x");
    assert_eq!(took, 2 * HOP, "one hop and one flush");
    assert_eq!(story.applied("a1"), "");
}

#[test]
fn a_burst_goes_out_as_one_message_and_is_acknowledged_to_both_leaders() {
    let mut story = Story::running(SITES);
    let start = story.now();
    story.commit("x y z");

    assert_eq!(story.sent("a1", start, is_batch), ["a2 b1 b2 c1"]);
    assert_eq!(story.sent("b2", start, is_ack), ["a1 b1"]);
    assert_eq!(story.sent("b1", start, is_commit), ["a1 a2 b2 c1"]);
    assert_eq!(story.sent("a1", start, is_commit), ["b1"]);
    assert!(story.sent("a2", start, is_commit).is_empty());
    assert!(story.all_applied("x y z"));
}

#[test]
fn a_commit_waits_for_every_in_sync_replica() {
    for slowest in ["a1", "a2", "b1", "b2"] {
        let mut story = Story::running(SITES);
        story.hold_flushes(slowest);
        story.submit("x");
        story.wait(T / 2);
        assert_eq!(story.committed(), "", "four of five is not all");

        story.release_flushes(slowest);
        story.within(MOMENT, |story| story.all_applied("x"));
    }
}

#[test]
fn a_standby_gets_every_entry_but_is_not_waited_for() {
    let mut story = Story::running(SITES);
    assert_eq!(story.in_sync(), "a1 a2 b1 b2");
    story.hold_flushes("c1");
    story.commit("x");

    let c1 = story.node("c1");
    assert_eq!(c1.commit(), c1.log().last().index);
    assert_eq!(story.applied("c1"), "", "it applies only what is on its own disk");
    story.release_flushes("c1");
    story.within(MOMENT, |story| story.all_applied("x"));
}

#[test]
fn an_entry_that_arrives_during_a_flush_is_acknowledged_after_the_next() {
    let mut story = Story::running(THREE);
    story.slow_flushes("a3", 10 * HOP);
    story.submit("x");
    story.wait(5 * HOP);
    story.submit("y");

    story.wait(10 * HOP);
    assert_eq!(story.committed(), "x");
    story.wait(10 * HOP);
    assert_eq!(story.committed(), "x y");
}

#[test]
fn in_the_classic_layout_the_sequencer_is_the_processor() {
    let mut story = Story::cold(SITES);
    story.settings.classic_layout = true;
    story.elect_after(0);
    story.commit("x");
    assert_eq!((story.sequencer(), story.processor()), ("a1", "a1"));
}

#[test]
fn a_lone_node_is_a_cluster() {
    let mut story = Story::running("a1");
    story.commit("x");
    story.throughout(2 * T, Story::is_led);
}

#[test]
fn only_the_sequencer_takes_proposals_and_it_stamps_them() {
    let mut story = Story::running(THREE);
    assert_eq!(story.submit_to("a2", "x"), Err(Refusal::NotSequencer));

    story.give("a1", [Input::Clock(Time(77))]).unwrap();
    story.commit("y");
    let log = story.node("a3").log();
    assert_eq!(log.entries_from(log.last().index).next().unwrap().time, Time(77));
}

#[test]
fn a_restarted_processor_is_sent_every_ack_again() {
    let mut story = Story::running("a1 a2 b1");
    story.trap("a2", "a1 b1", is_ack);
    story.submit("x");
    story.wait(MOMENT);
    story.crash("b1");
    story.restart("b1");
    story.heal();
    story.trap("a2", "a1", is_ack);

    story.within(T / 4, |story| story.applied("b1") == "x");
}

#[test]
fn a_late_copy_of_an_old_sync_undoes_nothing() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let start = a2.last();
    a2.hear(
        "a1",
        Message::Sync {
            term: Term(1),
            slice: slice(start, &[Term(1), Term(1), Term(1)], Index::ZERO),
        },
    );

    let answer = a2
        .hear("a1", Message::Sync { term: Term(1), slice: slice(start, &[Term(1)], Index::ZERO) });
    let index = start.index + 3;
    assert_eq!(a2.last().index, index);
    assert_eq!(answer, [("a1".into(), Message::Ack { term: Term(1), index, aside: false })]);
}

#[test]
fn a_replica_acknowledges_and_commits_only_what_matches_this_terms_log() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let agreed = a2.last();
    a2.hear(
        "a1",
        Message::Sync { term: Term(1), slice: slice(agreed, &[Term(1), Term(1)], Index::ZERO) },
    );

    let answer =
        a2.hear("a3", Message::Sync { term: Term(2), slice: slice(agreed, &[], Index(99)) });
    let ack = Message::Ack { term: Term(2), index: agreed.index, aside: false };
    assert_eq!(answer, [("a1 a3".into(), ack)]);
    a2.hear("a3", Message::Commit { term: Term(2), index: Index(99) });
    assert_eq!(a2.node.commit(), agreed.index);
}

#[test]
fn a_reject_hints_at_the_end_of_a_short_log_and_otherwise_at_the_commit() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let commit = a2.node.commit();
    a2.hear(
        "a1",
        Message::Sync { term: Term(1), slice: slice(a2.last(), &[Term(1), Term(1)], Index::ZERO) },
    );
    let last = a2.last().index;
    let reject = |hint| [("a3".to_owned(), Message::Reject { term: Term(2), hint })];
    let after = |index| Message::Sync {
        term: Term(2),
        slice: slice(txid(Term(2), index), &[], Index::ZERO),
    };

    assert_eq!(a2.hear("a3", after(last + 1)), reject(last));
    assert_eq!(a2.hear("a3", after(last)), reject(commit));
}

#[test]
fn an_earlier_terms_sequencer_is_told_the_term_and_its_other_messages_are_ignored() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let last = a2.last();
    a2.hear("a3", Message::Commit { term: Term(2), index: Index::ZERO });

    let reject = [("a1".to_owned(), Message::Reject { term: Term(2), hint: last.index })];
    assert_eq!(
        a2.hear("a1", Message::Sync { term: Term(1), slice: slice(last, &[Term(1)], Index::ZERO) }),
        reject
    );
    assert_eq!(
        a2.hear("a1", Message::Offer { term: Term(1), base: txid(Term(1), Index(99)) }),
        reject
    );
    assert!(a2.ignores_from("a1", Message::Ack { term: Term(1), index: Index(1), aside: false }));
    assert_eq!((a2.last(), a2.node.sequencer()), (last, None));
}

#[test]
fn an_earlier_terms_entry_does_not_commit_by_being_acknowledged() {
    let story = Story::running("a1 a2 b1");
    let mut b1 = story.probe("b1");
    let committed = b1.node.commit();
    b1.hear(
        "a1",
        Message::Sync { term: Term(1), slice: slice(b1.last(), &[Term(1)], Index::ZERO) },
    );
    b1.hear("a2", Message::Sync { term: Term(2), slice: slice(b1.last(), &[], Index::ZERO) });

    for replica in ["a1", "a2"] {
        b1.hear(replica, Message::Ack { term: Term(2), index: committed + 1, aside: false });
    }
    assert_eq!(b1.node.acknowledged_by(story.id("b1")), committed + 1);
    assert_eq!(b1.node.commit(), committed);
}

#[test]
fn an_ack_that_waits_for_a_flush_is_dropped_when_the_term_changes() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let agreed = a2.last();
    a2.step(a2.letter(
        "a1",
        Message::Sync { term: Term(1), slice: slice(agreed, &[Term(1)], Index::ZERO) },
    ));
    a2.step(Input::BatchEnd);
    a2.step(a2.letter(
        "a1",
        Message::Sync { term: Term(1), slice: slice(a2.last(), &[Term(1)], Index::ZERO) },
    ));
    a2.step(Input::BatchEnd);

    // The second entry is replaced before it was ever written.
    let answer = a2
        .hear("a3", Message::Sync { term: Term(2), slice: slice(agreed, &[Term(2)], Index::ZERO) });
    let ack = Message::Ack { term: Term(2), index: agreed.index + 1, aside: false };
    assert_eq!(answer, [("a1 a3".into(), ack)]);
}

#[test]
fn an_idle_cluster_sends_only_heartbeats_and_flushes_nothing() {
    let story = Story::running(THREE);
    let mut a1 = story.probe("a1");
    let heartbeat = Message::Sync { term: Term(1), slice: slice(a1.last(), &[], a1.last().index) };

    assert_eq!(a1.fire(Timer::Heartbeat), [("a2 a3".into(), heartbeat)]);
    assert!(a1.effects.contains(&Effect::SetTimer(Timer::Heartbeat, T / 4)));
    assert!(!a1.effects.iter().any(|effect| matches!(effect, Effect::Flush(_))));
}

#[test]
fn an_ack_that_says_nothing_new_leaves_no_trace() {
    let story = Story::running(THREE);
    assert!(
        story
            .probe("a2")
            .ignores_from("a3", Message::Ack { term: Term(1), index: Index::ZERO, aside: false })
    );
}
