//! How the one candidate becomes the sequencer.

use diarchy::protocol::{
    Ballot, Effect, Event, Index, Input, Message, Role, RosterReason, Term, Timer,
};

use crate::story::{FIVE, MOMENT, Probe, SITES, Story, T, THREE, slice, txid};

/// `a2`, endorsed for term 2.
fn candidate<'a>(story: &'a Story, endorsers: &str) -> Probe<'a> {
    let mut a2 = story.probe("a2");
    for endorser in endorsers.split(' ') {
        a2.hear(endorser, Message::Endorse { round: Term(2), txid: a2.last() });
    }
    assert_eq!(a2.node.role(), Role::Candidate);
    a2
}

#[test]
fn a_new_clusters_first_election_needs_every_voter() {
    let mut story = Story::cold(FIVE);
    story.crash("a5");
    story.throughout(5 * T + MOMENT, |story| story.node("a1").term() == Term::ZERO);
    assert_eq!(story.node("a1").heard_in_round(), story.ids("a1 a2 a3 a4"));
    assert!(!story.node("a4").is_processor());

    story.restart("a5");
    story.elect_after(0);
    assert_eq!((story.term(), story.reasons()), (Term(1), vec![RosterReason::Elected]));
    assert!(story.roster().members.iter().all(|member| member.incarnation.is_some()));
}

#[test]
fn a_node_votes_once_in_a_term_even_across_a_restart() {
    let mut story = Story::running(THREE);
    story.trap("a3", "a2", |message| matches!(message, Message::Vote { .. }));
    story.crash("a1");
    story.wait(T + MOMENT);
    story.crash("a3");
    story.restart("a3");

    let mut a3 = story.probe("a3");
    let txid = a3.last();
    assert_eq!(a3.node.ballot(), Ballot { term: Term(2), vote: Some(story.id("a2")), lost: None });
    assert!(a3.ignores_from("a1", Message::RequestVote { term: Term(2), txid }));
    let again = a3.hear("a2", Message::RequestVote { term: Term(2), txid });
    assert_eq!(again, [("a2".into(), Message::Vote { term: Term(2), txid })]);
}

#[test]
fn a_candidate_that_is_behind_gets_no_vote() {
    let story = Story::running(THREE);
    let mut a3 = story.probe("a3");
    let behind = txid(Term(1), a3.last().index - 1);
    assert_eq!(a3.hear("a2", Message::RequestVote { term: Term(2), txid: behind }), []);
    assert_eq!(
        a3.hear("a2", Message::RequestVote { term: Term(3), txid: txid(Term(2), Index(1)) }).len(),
        1
    );
}

#[test]
fn a_candidate_asks_for_votes_only_once_its_own_is_on_disk() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    for endorser in ["a1", "a3"] {
        a2.step(a2.letter(endorser, Message::Endorse { round: Term(2), txid: a2.last() }));
    }
    a2.step(Input::Flushed);
    a2.step(Input::BatchEnd);
    assert!(matches!(a2.effects[..], [Effect::Flush(_), Effect::SetTimer(Timer::SlowFlush, T)]));

    assert!(matches!(a2.give(Input::Flushed)[..], [(_, Message::RequestVote { .. })]));
}

#[test]
fn the_votes_must_be_a_majority_that_spans_two_sites() {
    let story = Story::running("a1 a2 a3 b1 b2");
    let mut a2 = candidate(&story, "a1 a3 b1");
    let vote = Message::Vote { term: Term(2), txid: a2.last() };
    a2.hear("a1", vote.clone());
    a2.hear("a3", vote.clone());
    assert_eq!(a2.node.role(), Role::Candidate);

    a2.hear("b2", vote);
    assert_eq!(a2.node.role(), Role::Sequencer);
    assert_eq!(story.names(a2.node.roster().in_sync), "a1 a2 a3 b2");
    assert!(a2.effects.contains(&Effect::SetTimer(Timer::Heartbeat, T / 4)));
    let elected = Event::Elected { term: Term(2), lost: Some(story.id("a1")), credentials: vec![] };
    assert!(a2.effects.contains(&Effect::Report(elected)));
}

#[test]
fn a_vote_says_where_to_start_sending() {
    let story = Story::running(THREE);
    let starts = |voters_last| {
        let mut a2 = candidate(&story, "a1 a3");
        let sent = a2.hear("a3", Message::Vote { term: Term(2), txid: voters_last });
        let start = |(to, message): &(String, Message)| match message {
            Message::Sync { slice, .. } if to.contains("a3") => Some(slice.previous),
            _ => None,
        };
        sent.iter().find_map(start).unwrap()
    };
    assert_eq!(starts(txid(Term::ZERO, Index::ZERO)), txid(Term::ZERO, Index::ZERO));
    assert_eq!(
        starts(txid(Term::ZERO, Index(1))),
        story.node("a2").log().last(),
        "unless the logs differ there"
    );
}

#[test]
fn a_candidate_that_hears_a_sequencer_gives_up() {
    let story = Story::running(THREE);
    let mut a2 = candidate(&story, "a1 a3");
    a2.hear("a3", Message::Sync { term: Term(3), slice: slice(a2.last(), &[], Index::ZERO) });
    assert!(a2.ignores_from("a1", Message::Vote { term: Term(3), txid: a2.last() }));
}

#[test]
fn a_candidate_takes_no_snapshot() {
    let mut story = Story::running(THREE);
    let earlier = story.clone();
    story.commit("x");
    let snapshot = story.node("a1").log().checkpoint();
    assert!(candidate(&earlier, "a1 a3").ignores(Input::Fetched(snapshot)));
}

#[test]
fn those_who_were_too_late_to_vote_join_at_the_first_heartbeat() {
    let mut story = Story::running(SITES);
    story.crash("a1");
    story.elect_after(1);
    assert_eq!(story.in_sync(), "a2 b1 b2");

    story.restart("a1");
    story.within(T / 2 + MOMENT, |story| story.in_sync() == "a1 a2 b1 b2");
}

#[test]
fn a_minority_that_lacks_a_commit_waits_and_elects_nobody() {
    let mut story = Story::running(FIVE);
    story.isolate("a4 a5");
    story.wait(2 * T);
    story.commit("x");
    story.hold_flushes("a3");
    story.submit("unflushed");
    story.wait(MOMENT);
    story.crash("a1 a2 a3");
    story.heal();
    story.throughout(5 * T, |story| !story.has_sequencer());

    story.release_flushes("a3");
    story.restart("a3");
    story.elect_after(1);
    story.within(T, |story| story.all_applied("x"));
    assert_eq!(story.sequencer(), "a3");
}

#[test]
fn the_first_roster_is_reported_and_every_replica_owes_an_ack_for_it() {
    let story = Story::running(THREE);
    let mut a2 = candidate(&story, "a1 a3");
    let before = a2.last();
    a2.hear("a3", Message::Vote { term: Term(2), txid: before });
    let (index, roster) = (before.index + 1, a2.node.roster().clone());
    let report = Effect::Report(Event::Roster { index, roster, why: RosterReason::Elected });
    assert!(a2.effects.contains(&report));

    let more_time = Effect::SetTimer(Timer::Lag(story.id("a3")), T);
    for (index, is_enough) in [(before.index, false), (index, true)] {
        a2.hear("a3", Message::Ack { term: Term(2), index, aside: false });
        assert_eq!(a2.effects.contains(&more_time), is_enough);
    }
}
