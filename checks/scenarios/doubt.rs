//! A node whose data folder may be an old copy promises nothing until it has asked its peers.

use diarchy::protocol::{
    Envelope, Event, Incarnation, Index, Input, Message, Order, Role, Term, Timer, Txid,
};

use crate::story::{FIVE, MOMENT, Probe, SITES, Story, T, THREE, credential, newcomer, txid};

/// Whether the node's last doubt ended on trust, if it has ended.
fn trusted(story: &Story, name: &str) -> Option<bool> {
    story.events(name).iter().rev().find_map(|event| match event {
        Event::DoubtEnded { on_trust, .. } => Some(*on_trust),
        _ => None,
    })
}

/// Only `a1` still has "x y", since `a3` missed them and `a2`'s folder was put back. `a1` is down.
fn rolled_back() -> Story {
    let mut story = Story::running(THREE);
    let earlier = story.clone();
    story.crash("a3");
    story.within(2 * T, |story| story.in_sync() == "a1 a2");
    story.commit("x y");
    story.crash("a1");
    story.put_back("a2", &earlier);
    story.restart("a3");
    story
}

#[test]
fn a_folder_that_was_put_back_helps_to_elect_nobody_who_lacks_its_commits() {
    let mut story = rolled_back();
    story.throughout(10 * T, |story| !story.has_sequencer());
    assert_eq!(story.names(story.node("a2").awaited_in_doubt()), "a1");
    assert_eq!(story.node("a3").term(), Term(1), "phase one changes nothing");

    story.restart("a1");
    story.elect_after(1);
    story.within(2 * T, |story| story.all_applied("x y"));
    assert_eq!(trusted(&story, "a2"), Some(false));
    assert!(story.node("a2").takes_part_in_elections());
}

#[test]
fn doubt_outlasts_a_restart() {
    let mut story = Story::running(THREE);
    story.crash("a1");
    story.give("a2", [Input::Doubt { nonce: 1 }]).unwrap();
    story.wait(MOMENT);
    story.crash("a2");
    story.restart("a2");
    story.throughout(5 * T, |story| story.node("a2").is_in_doubt() && !story.has_sequencer());
}

#[test]
fn in_a_working_cluster_it_costs_one_election_and_no_timeout() {
    let mut story = Story::running(SITES);
    story.commit("x");
    story.put_back("b2", &story.clone());
    story.hold_flushes("b2");
    story.cut_one_way("b2", "a1 a2 b1 c1");
    story.wait(T / 4);
    story.heal();
    story.release_flushes("b2");

    story.within(T, |story| !story.has_sequencer());
    assert!(story.elect_after(1) < MOMENT);
    assert_eq!((story.sequencer(), trusted(&story, "b2")), ("a1", Some(false)));
    story.commit("y");
}

#[test]
fn every_folder_can_be_moved_at_once_or_one_of_two() {
    for (cast, moved) in [("a1", "a1"), ("a1 a2", "a2"), (THREE, "a1 a2"), (FIVE, FIVE)] {
        let mut story = Story::running(cast);
        story.commit("x");
        story.crash(cast);
        let stopped = story.clone();
        for name in cast.split(' ') {
            if moved.contains(name) { story.put_back(name, &stopped) } else { story.restart(name) }
        }
        story.elect_after(1);
        story.within(4 * T, |story| story.all_applied("x") && story.in_sync() == cast);
        assert!(moved.split(' ').any(|name| trusted(&story, name) == Some(true)), "{cast}");
    }
}

#[test]
fn on_trust_it_still_needs_the_highest_log_that_anyone_shows() {
    let mut story = rolled_back();
    story.put_back("a1", &story.clone());
    story.elect_after(1);
    story.within(2 * T, |story| story.all_applied("x y"));
}

#[test]
fn two_in_doubt_among_five_both_recover_without_trust() {
    let mut story = Story::running(FIVE);
    let earlier = story.clone();
    story.commit("x");
    story.put_back("a4", &earlier);
    story.put_back("a5", &earlier);
    story.within(10 * T, |story| {
        story.is_led() && story.term() > Term(2) && story.in_sync() == FIVE
    });
    assert_eq!([trusted(&story, "a4"), trusted(&story, "a5")], [Some(false); 2]);
}

#[test]
fn a_sequencer_in_doubt_steps_down_and_takes_back_what_it_has_not_sent() {
    let mut story = Story::running("a1 b1 b2");
    story.hold_flushes("a1");
    story.submit("x");
    story.isolate("a1");
    let since = story.now();
    story.give("a1", [Input::Doubt { nonce: 1 }]).unwrap();
    story.release_flushes("a1");
    story.wait(3 * T);

    assert_eq!(story.node("a1").role(), Role::Follower);
    let is_promise = |message: &Message| {
        !matches!(message, Message::Sync { .. } | Message::Inquire { .. } | Message::Fetch { .. })
    };
    assert_eq!(story.sent("a1", since, is_promise), [""; 0]);
}

#[test]
fn a_node_in_doubt_follows_but_neither_acknowledges_nor_commits_nor_votes() {
    let mut story = Story::running("a1 a2 b1");
    story.trap("a2", "a1 b1", |message| matches!(message, Message::Ack { .. }));
    story.submit("x");
    story.wait(MOMENT);
    let mut b1 = story.probe("b1");
    let (term, last, commit) = (Term(1), b1.last(), b1.node.commit());
    b1.give(Input::Doubt { nonce: 1 });

    assert_eq!(b1.hear("a2", Message::Ack { term, index: last.index, aside: false }), []);
    assert_eq!(b1.node.commit(), commit);
    let slice = crate::story::slice(last, &[term], commit);
    assert_eq!(b1.hear("a1", Message::Sync { term, slice }), []);
    assert_eq!(b1.last().index, last.index + 1);
    assert_eq!(b1.hear("a1", Message::Handover { term, to: story.id("a2") }), []);
    b1.fire(Timer::NoSequencer);
    let call = Message::Credential { credential: credential(Term(2), last), reply: false };
    assert_eq!(b1.hear("a2", call), []);
    assert_eq!(b1.hear("a2", Message::RequestVote { term: Term(2), txid: b1.last() }), []);
}

fn answer(story: &Story, term: u64, granted: bool, last: Txid) -> Message {
    let voters = story.roster().voters;
    Message::Testify { nonce: 7, term: Term(term), granted, last, voters, sure: true }
}

/// `a5` asks for term 5.
fn in_phase_two(story: &Story) -> Probe<'_> {
    let mut a5 = story.probe("a5");
    a5.give(Input::Doubt { nonce: 7 });
    assert_eq!(a5.hear("a1", answer(story, 1, false, a5.last())), []);
    assert_eq!(a5.hear("a2", answer(story, 4, false, a5.last())), []);
    let inquiry = ("a1 a2 a3 a4".into(), Message::Inquire { nonce: 7, term: Term(5) });
    assert_eq!(a5.hear("a3", answer(story, 1, false, a5.last())), [inquiry]);
    a5
}

#[test]
fn it_needs_a_majority_without_itself_to_grant_this_very_term_to_this_very_inquiry() {
    let story = Story::running(FIVE);
    let mut a5 = in_phase_two(&story);
    let (own, ahead) = (a5.last(), txid(Term(4), Index(9)));
    a5.hear("a1", answer(&story, 5, true, ahead));
    a5.hear("a2", answer(&story, 5, true, own));

    let voters = story.roster().voters;
    let other =
        Message::Testify { nonce: 8, term: Term(5), granted: true, last: own, voters, sure: true };
    for message in [other, answer(&story, 5, false, own), answer(&story, 4, true, own)] {
        assert!(a5.ignores_from("a3", message));
    }
    let message = answer(&story, 5, true, own);
    let wiped = Envelope { from: story.id("a3"), incarnation: Incarnation(99), message };
    assert!(a5.ignores(Input::Message(wiped)) && a5.node.is_in_doubt());

    a5.hear("a3", answer(&story, 5, true, own));
    let ballot = a5.node.ballot();
    assert_eq!(
        (ballot.term, ballot.vote, ballot.lost),
        (Term(5), Some(story.id("a5")), Some(ahead))
    );
}

#[test]
fn the_majority_is_of_the_voters_of_the_highest_log() {
    let story = Story::running(FIVE);
    let mut a5 = in_phase_two(&story);
    let (last, voters) = (txid(Term(4), Index(9)), story.ids("a1 a4 a5"));
    a5.hear(
        "a1",
        Message::Testify { nonce: 7, term: Term(5), granted: true, last, voters, sure: true },
    );
    a5.hear("a2", answer(&story, 5, true, a5.last()));
    a5.hear("a3", answer(&story, 5, true, a5.last()));
    assert_eq!(story.names(a5.node.awaited_in_doubt()), "a4");
    a5.hear("a4", answer(&story, 5, true, a5.last()));
    assert!(!a5.node.is_in_doubt());
}

#[test]
fn a_phase_two_that_fails_begins_again_and_forgets_its_grants() {
    let story = Story::running(FIVE);
    let mut a5 = in_phase_two(&story);
    a5.hear("a1", answer(&story, 5, true, a5.last()));
    let inquiry = ("a1 a2 a3 a4".into(), Message::Inquire { nonce: 7, term: Term::ZERO });
    assert_eq!(a5.fire(Timer::Inquiry), [inquiry]);
    assert_eq!(story.names(a5.node.awaited_in_doubt()), "a1 a2 a3 a4");
}

#[test]
fn the_only_voter_of_an_old_roster_gives_the_other_members_time_to_answer() {
    let mut story = Story::running("a1");
    story.order(Order::Add(newcomer("a2"))).unwrap();
    story.wait(MOMENT);
    let earlier = story.clone();
    story.start_newcomer("a2");
    story.within(T, |story| story.voters() == "a1 a2");
    story.commit("x");
    story.put_back("a1", &earlier);
    story.elect_after(1);
    story.within(T, |story| story.all_applied("x"));

    let mut alone = earlier.probe("a1");
    alone.give(Input::Doubt { nonce: 1 });
    assert!(alone.node.is_in_doubt());
    alone.fire(Timer::Inquiry);
    assert!(!alone.node.is_in_doubt());
}

#[test]
fn an_answer_stops_counting_once_a_roster_shows_that_its_sender_was_removed() {
    let mut story = Story::running(FIVE);
    let before = story.clone();
    let mut a5 = in_phase_two(&before);
    let own = a5.last();
    a5.hear("a2", answer(&before, 5, true, own));
    a5.hear("a3", answer(&before, 5, true, own));

    story.order(Order::Remove(story.id("a2"))).unwrap();
    story.wait(MOMENT);
    a5.give(Input::Fetched(story.node("a1").log().checkpoint()));
    a5.hear("a4", answer(&before, 5, true, own));
    assert!(a5.node.is_in_doubt());
}

#[test]
fn a_peer_grants_a_term_once_and_only_if_it_is_sure() {
    let mut story = Story::running(THREE);
    story.commit("x");
    let (last, voters) = (story.node("a2").log().last(), story.roster().voters);
    let inquire = |term| Message::Inquire { nonce: 7, term: Term(term) };
    let mut a2 = story.probe("a2");
    assert_eq!(a2.hear("a3", inquire(2)), [("a3".into(), answer(&story, 2, true, last))]);
    assert!(a2.ignores_from("a1", inquire(2)));
    assert_eq!(a2.hear("a1", Message::RequestVote { term: Term(2), txid: last }), []);

    story.damage("a2", 1);
    let mut a2 = story.probe("a2");
    assert!(a2.ignores_from("a3", inquire(2)));
    let unsure =
        Message::Testify { nonce: 7, term: Term(1), granted: false, last, voters, sure: false };
    assert_eq!(a2.hear("a3", inquire(0)), [("a3".into(), unsure)]);
}

#[test]
fn a_removed_member_in_doubt_disturbs_nobody() {
    let mut story = Story::running(FIVE);
    story.order(Order::Remove(story.id("a5"))).unwrap();
    story.commit("x");
    story.put_back("a5", &story.clone());
    story.throughout(5 * T, |story| story.is_led() && story.term() == Term(1));
}

#[test]
fn a_peers_recollection_shows_a_folder_that_went_back_and_no_other() {
    let mut story = Story::running(THREE);
    let before_the_entry = story.clone();
    story.commit("x");
    let before_the_term = story.clone();
    let doubts = |now: &Story, witness: &str, then: &Story| {
        let (term, acked) = now.node(witness).recollection_of(now.id("a3")).unwrap();
        let mut a3 = then.probe("a3");
        a3.give(Input::Reminded { term, acked, nonce: 1 });
        a3.node.is_in_doubt()
    };
    assert!(doubts(&story, "a1", &before_the_entry) && !doubts(&story, "a1", &story));
    let mut damaged = story.clone();
    damaged.damage("a3", 1);
    assert!(!doubts(&story, "a1", &damaged), "it knows what it has lost");

    story.crash("a1");
    story.elect_after(1);
    story.crash("a2");
    story.restart("a2");
    assert!(doubts(&story, "a2", &before_the_term) && !doubts(&story, "a2", &story));
}

#[test]
fn a_node_in_doubt_is_sent_more_than_a_window_and_so_learns_whom_to_ask() {
    let mut story = Story::running(THREE);
    let earlier = story.clone();
    (story.settings.limits.batch, story.settings.limits.window) = (1, 1);
    story.submit("x y z");
    story.wait(T);
    story.order(Order::Replace(story.id("a2"), newcomer("a4"))).unwrap();
    story.start_newcomer("a4");
    story.within(4 * T, |story| story.voters() == "a1 a3 a4");
    story.crash("a2");

    story.put_back("a3", &earlier);
    story.within(10 * T, |story| trusted(story, "a3") == Some(false));
}

#[test]
fn a_damaged_peers_old_voters_do_not_decide_whom_to_wait_for() {
    let story = Story::running(FIVE);
    let mut a5 = story.probe("a5");
    a5.give(Input::Doubt { nonce: 7 });
    let (last, voters) = (txid(Term(1), Index(9)), story.ids("a1 a2 a5"));
    let term = Term(1);
    a5.hear("a1", Message::Testify { nonce: 7, term, granted: false, last, voters, sure: false });
    a5.hear("a2", answer(&story, 1, false, a5.last()));
    a5.fire(Timer::Inquiry);
    assert_eq!(story.names(a5.node.awaited_in_doubt()), "a3 a4");
}

#[test]
fn a_sequencer_that_has_restarted_is_not_endorsed_again_after_an_inquiry() {
    let mut story = Story::running(THREE);
    let handover = Message::Handover { term: Term(2), to: story.id("a1") };
    let is_passed_on = |story: &Story| {
        let mut a1 = story.probe("a1");
        a1.hear("a2", Message::Inquire { nonce: 7, term: Term(2) });
        a1.hear("a2", handover.clone()).contains(&("a2 a3".into(), handover.clone()))
    };
    assert!(is_passed_on(&story));
    story.crash("a1");
    story.restart("a1");
    assert!(!is_passed_on(&story));
}

#[test]
fn every_folder_can_be_moved_though_one_log_has_lost_the_roster_that_names_the_rest() {
    let mut story = Story::running(THREE);
    for (old, new) in [("a2", "a4"), ("a1", "a5")] {
        story.order(Order::Switchover(story.id("a3"))).unwrap();
        story.wait(T);
        story.order(Order::Replace(story.id(old), newcomer(new))).unwrap();
        story.crash(old);
        story.start_newcomer(new);
        story.wait(T);
    }
    story.commit("x");
    story.crash("a4 a5");
    story.damage("a3", story.node("a3").log().last().index.0 - 1);
    let earlier = story.clone();
    for name in ["a3", "a4", "a5"] {
        story.put_back(name, &earlier);
    }
    story.elect_after(2);
    story.within(4 * T, |story| story.all_applied("x"));
}

/// `b1` is in doubt, and every grant to it has been lost for so long that it waits its longest.
fn long_in_doubt(cast: &str) -> Story {
    let mut story = Story::running(cast);
    story.trap(cast, "b1", |message| matches!(message, Message::Testify { granted: true, .. }));
    story.put_back("b1", &story.clone());
    story.wait(70 * T);
    assert!(story.node("b1").is_in_doubt());
    story
}

#[test]
fn lost_grants_do_not_long_hold_up_a_cluster_that_needs_the_node() {
    let mut story = long_in_doubt("a1 a2 b1");
    assert!(!story.has_sequencer());
    story.heal();
    story.within(5 * T, Story::is_led);
}

#[test]
fn lost_grants_seldom_disturb_a_working_cluster_until_it_needs_the_node() {
    let mut story = long_in_doubt("a1 a2 a3 b1 b2");
    let term = story.term();
    story.throughout(20 * T, |story| story.is_led() && story.term() == term);

    story.wait(20 * T);
    assert!(story.term() > term, "it has asked again");
    story.heal();
    story.crash("b2");
    story.within(6 * T, |story| story.is_led() && story.in_sync().contains("b1"));
}
