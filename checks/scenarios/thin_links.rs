//! Links that take longer than T over the entries sent on them.

use diarchy::protocol::{Index, Input, Message, RosterReason, Term};

use crate::story::{MOMENT, Story, T, THREE};

/// What a link of 5 Mbit/s carries in a heartbeat.
const STEADY: usize = 78_000;

/// Every `Sync` for these is held up, and one of them has an entry.
fn congested(names: &[&str]) -> Story {
    let mut story = Story::running(THREE);
    for name in names {
        story.trap("a1", name, |message| matches!(message, Message::Sync { .. }));
    }
    story.submit("x");
    story
}

/// Tells a1 of the links to these for this many heartbeats.
fn carry(story: &mut Story, names: &[&str], heartbeats: u32, taken: usize) {
    for _ in 0..heartbeats {
        for name in names {
            story.give("a1", [Input::Congested { peer: story.id(name), taken }]).unwrap();
        }
        story.wait(T / 4);
    }
}

fn dropped(story: &Story, silent: &str, lagging: &str) -> Option<RosterReason> {
    let [silent, lagging, joined] = [silent, lagging, ""].map(|names| story.ids(names));
    Some(RosterReason::Review { silent, lagging, joined })
}

#[test]
fn a_replica_whose_entries_are_arriving_stays_in_sync_and_keeps_its_sequencer() {
    let mut story = congested(&["a2", "a3"]);
    let (start, rosters) = (story.now(), story.reasons());
    carry(&mut story, &["a2", "a3"], 40, STEADY);
    assert_eq!(story.node("a3").sequencer(), Some(story.id("a1")));
    assert_eq!((story.reasons(), story.committed()), (rosters, String::new()));
    assert!(story.sent("a3", start, |it| !matches!(it, Message::Ack { .. })).is_empty());

    story.heal();
    story.deliver_trapped();
    story.within(MOMENT, |story| story.all_applied("x"));
}

#[test]
fn one_that_stops_or_whose_disk_hangs_is_dropped_as_soon_as_on_any_link() {
    let stop = |story: &mut Story| story.crash("a3");
    let hang = |story: &mut Story| story.hold_flushes("a3");
    for harm in [stop, hang] {
        let mut story = congested(&["a2", "a3"]);
        carry(&mut story, &["a2", "a3"], 8, STEADY);
        harm(&mut story);
        story.heal();
        story.deliver_trapped();
        carry(&mut story, &["a3"], 5, STEADY);
        story.wait(MOMENT);
        assert_eq!(story.reasons().pop(), dropped(&story, "a3", ""));
        assert_eq!(story.committed(), "x");
    }
}

#[test]
fn a_slow_link_that_a_quorum_does_not_need_does_not_hold_up_the_cluster() {
    let mut story = congested(&["a3"]);
    carry(&mut story, &["a3"], 10, STEADY);
    assert_eq!(story.reasons().pop(), dropped(&story, "", "a3"));
    assert_eq!(story.committed(), "x");

    carry(&mut story, &["a3"], 40, STEADY);
    assert_eq!(story.in_sync(), "a1 a2");
    assert_eq!(story.node("a3").sequencer(), Some(story.id("a1")));
}

#[test]
fn a_link_that_only_trickles_gets_no_grace() {
    let mut story = congested(&["a2", "a3"]);
    for _ in 0..10 {
        story.give("a1", [Input::Congested { peer: story.id("a3"), taken: 1000 }]).unwrap();
        carry(&mut story, &["a2"], 1, STEADY);
    }
    assert_eq!(story.reasons().pop(), dropped(&story, "", "a3"));
}

#[test]
fn only_a_sequencer_sends_a_keep_alive_and_a_deposed_one_is_told() {
    let story = Story::running(THREE);
    assert!(story.probe("a2").ignores(Input::Congested { peer: story.id("a3"), taken: STEADY }));
    let answers = story.probe("a2").hear("a3", Message::KeepAlive { term: Term::ZERO });
    assert!(matches!(answers[..], [(_, Message::Reject { term: Term(1), .. })]), "{answers:?}");
}

#[test]
fn a_reject_that_brings_a_later_term_is_never_dropped_for_a_full_link() {
    let story = Story::running(THREE);
    let may_drop =
        |term| story.node("a1").only_asks_for_entries(&Message::Reject { term, hint: Index::ZERO });
    assert_eq!([Term(1), Term(2)].map(may_drop), [true, false]);
}
