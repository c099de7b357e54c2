//! Losing the sequencer, the processor or a site.

use diarchy::protocol::{Event, Index, Input, Message, Role, StepDown, Term};

use crate::story::{FIVE, MOMENT, SITES, Story, T, THREE};

#[test]
fn failover_takes_one_round_and_waits_for_no_window() {
    for cast in [THREE, FIVE, SITES, "a1 a2 a3 a4 a5 a6 a7"] {
        let mut story = Story::running(cast);
        story.commit("x");
        let crashed_at = story.now();
        story.crash("a1");

        let pause = story.elect_after(1);
        assert!((T - MOMENT..T + MOMENT).contains(&pause), "{pause:?}");
        assert_eq!((story.sequencer(), story.term()), ("a2", Term(2)));
        let calls = |message: &_| matches!(message, Message::Credential { reply: false, .. });
        assert_eq!(story.sent("a2", crashed_at, calls).len(), 1);
        story.commit("y");
        assert!(story.all_applied("x y"));
    }
}

#[test]
fn disks_too_slow_for_one_round_get_longer_ones() {
    for (tenths, most_terms) in [(3, 2), (4, 6), (6, 12)] {
        let mut story = Story::running(THREE);
        story.slow_flushes("a2 a3", T * tenths / 10);
        story.crash("a1");

        story.within(30 * T, Story::has_sequencer);
        assert!(story.term() <= Term(most_terms), "term {} at {tenths} tenths of T", story.term());
    }
}

#[test]
fn losing_the_sequencers_site_takes_one_round_and_its_window() {
    let mut story = Story::running(SITES);
    story.commit("x");
    story.crash("a1 a2");

    let pause = story.elect_after(1);
    assert!((T + T / 4 - MOMENT..T + T / 4 + MOMENT).contains(&pause), "{pause:?}");
    assert_eq!((story.sequencer(), story.term()), ("b1", Term(2)));
    assert_eq!((story.in_sync().as_str(), story.processor()), ("b1 b2 c1", "c1"));
    story.commit("y");
    assert!(story.all_applied("x y"));
}

#[test]
fn losing_the_processors_site_takes_no_election() {
    let mut story = Story::running(SITES);
    story.crash("b1 b2");
    story.submit("x");

    story.within(T + T / 4, |story| story.all_applied("x"));
    assert_eq!((story.in_sync().as_str(), story.processor()), ("a1 a2 c1", "c1"));
    assert_eq!(story.term(), Term(1));
}

#[test]
fn the_new_sequencer_reports_whom_it_replaced_and_whom_it_beat() {
    let mut story = Story::running(THREE);
    story.give("a2", [Input::Faults(1)]).unwrap();
    story.crash("a1");
    story.elect_after(1);

    let Event::Elected { term: Term(2), lost, credentials } = &story.events("a3")[0] else {
        panic!()
    };
    assert_eq!(*lost, Some(story.id("a1")));
    let ranking: Vec<_> = credentials.iter().map(|(node, claim)| (*node, claim.faults)).collect();
    assert_eq!(ranking, [(story.id("a3"), 0), (story.id("a2"), 1)]);
}

#[test]
fn a_sequencer_that_hears_no_quorum_steps_down_though_its_heartbeats_arrive() {
    let mut story = Story::running(THREE);
    story.cut_one_way("a2 a3", "a1");

    story.within(T, |story| !story.has_sequencer());
    let stepped_down = Event::SteppedDown { term: Term(1), why: StepDown::NoQuorum };
    assert_eq!(story.events("a1").last(), Some(&stepped_down));
    assert_eq!(story.node("a1").sequencer(), None);
    story.elect_after(1);
    assert_eq!(story.sequencer(), "a2");
}

#[test]
fn a_deposed_sequencer_learns_of_the_later_term_from_a_reject() {
    let story = Story::running(THREE);
    let mut a1 = story.probe("a1");
    a1.hear("a2", Message::Reject { term: Term(2), hint: Index::ZERO });
    assert_eq!((a1.node.role(), a1.node.term()), (Role::Follower, Term(2)));
}

#[test]
fn an_entry_that_only_the_lost_sequencer_had_is_replaced() {
    let mut story = Story::running(THREE);
    story.isolate("a1");
    story.submit("lost also-lost");
    story.elect_after(1);
    story.commit("kept");

    story.heal();
    story.within(T, |story| story.all_applied("kept"));
    assert_eq!(story.term(), Term(2));
    story.crash("a1");
    story.restart("a1");
    assert_eq!(
        story.node("a1").log().txid(Index(3)).unwrap().term,
        Term(2),
        "it is gone from the disk too"
    );
}

#[test]
fn an_entry_that_a_survivor_has_commits_with_the_next_terms_roster() {
    let mut story = Story::running(THREE);
    story.cut("a1", "a2");
    story.submit("x");
    story.wait(MOMENT);
    story.crash("a1");
    assert_eq!(story.committed(), "");

    story.elect_after(1);
    assert_eq!(story.sequencer(), "a3");
    story.within(MOMENT, |story| story.all_applied("x"));
}

#[test]
fn a_cluster_that_loses_power_keeps_every_commit() {
    let mut story = Story::running(SITES);
    story.commit("x y");
    story.crash("a1 a2 b1 b2 c1");
    story.restart("a1 a2 b1 b2 c1");

    assert!(story.elect_after(1) < T + MOMENT);
    story.commit("z");
    assert!(story.all_applied("x y z"));
}
