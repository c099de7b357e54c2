//! When the only node that reaches a quorum is behind, it copies a peer's log and then stands.

use diarchy::protocol::{Credential, Effect, Index, Input, Message, Order, Term, Timer, Txid};

use crate::story::{FIVE, Probe, Story, T, credential, slice, txid};

const MISSED: &str = "1 2 3 4 5 6 7 8";

/// Only `a5`, which missed every command, reaches anyone: `a2`, which has them all, and `a4`.
fn hub_behind(prepare: impl Fn(&mut Story)) -> Story {
    let mut story = Story::running(FIVE);
    story.isolate("a4 a5");
    story.wait(2 * T);
    prepare(&mut story);
    story.commit(MISSED);
    story.crash("a1 a3");
    story.heal();
    story.cut("a2", "a4");
    story
}

fn assert_recovers(story: &mut Story) {
    story.elect_after(1);
    assert_eq!(story.sequencer(), "a5");
    story.within(2 * T, |story| story.applied("a4").ends_with(MISSED));
}

#[test]
fn it_copies_from_the_peers_memory_in_batches() {
    assert_recovers(&mut hub_behind(|story| story.settings.limits.batch = 1));
}

#[test]
fn it_copies_from_the_peers_disk() {
    assert_recovers(&mut hub_behind(|story| story.settings.limits.cache = 0));
}

#[test]
fn it_fetches_the_peers_snapshot() {
    let mut story = hub_behind(|_| {});
    story.compact("a2", 0);
    assert_recovers(&mut story);
}

/// `a5` in round 3. A quorum replied in round 2 and has again, `a2` with this claim.
fn hearing(story: &Story, claim: Credential) -> Probe<'_> {
    let reply = |credential| Message::Credential { credential, reply: true };
    let mut a5 = story.probe("a5");
    a5.fire(Timer::NoSequencer);
    a5.hear("a2", reply(credential(Term(2), txid(Term(1), Index(99)))));
    a5.hear("a4", reply(credential(Term(2), a5.last())));
    a5.fire(Timer::Window);
    a5.fire(Timer::Retry);
    a5.hear("a2", reply(claim));
    a5.hear("a4", reply(credential(Term(3), a5.last())));
    a5
}

/// The same once its window has closed, with what it then sent.
fn after_hearing(story: &Story, claim: Credential) -> (Probe<'_>, Vec<(String, Message)>) {
    let mut a5 = hearing(story, claim);
    let sent = a5.fire(Timer::Window);
    (a5, sent)
}

#[test]
fn it_copies_in_place_of_endorsing_only_from_a_node_that_is_ahead_and_not_backed() {
    let story = Story::running(FIVE);
    let last = story.node("a5").log().last();
    let ahead = credential(Term(3), txid(Term(1), Index(99)));
    let endorsement = [("a2".to_owned(), Message::Endorse { round: Term(3), txid: last })];

    let fetch = Message::Fetch { round: Term(3), after: last.index };
    assert_eq!(after_hearing(&story, ahead).1, [("a2".into(), fetch)]);
    assert_eq!(after_hearing(&story, Credential { backed: true, ..ahead }).1, endorsement);
    assert_eq!(after_hearing(&story, credential(Term(3), last)).1, endorsement);
}

#[test]
fn it_takes_only_the_copy_that_it_awaits_from_a_log_that_is_ahead() {
    let story = Story::running(FIVE);
    let own = story.node("a5").log().last();
    let copy =
        |round, last: Txid| Message::Copy { round, last, slice: slice(own, &[Term(1)], Index(99)) };
    let ahead = txid(Term(1), own.index + 2);

    let (mut endorser, _) = after_hearing(&story, credential(Term(3), own));
    assert!(
        endorser.ignores_from("a2", copy(Term(3), ahead)),
        "it might then refuse its candidate"
    );

    let (mut a5, _) = after_hearing(&story, credential(Term(3), ahead));
    assert!(a5.ignores_from("a2", copy(Term(2), ahead)));
    assert!(a5.ignores_from("a2", copy(Term(3), own)));
    assert!(a5.ignores_from("a2", copy(Term(3), txid(Term(4), Index(99)))));
    let mut finished = a5.clone();
    assert_eq!(finished.hear("a2", copy(Term(3), txid(Term(3), own.index + 1))), []);
    assert_eq!(finished.last().index, own.index + 1);
    let more = Message::Fetch { round: Term(3), after: own.index + 1 };
    assert_eq!(a5.hear("a2", copy(Term(3), ahead)), [("a2".into(), more)]);
    assert_eq!(a5.node.commit(), own.index + 1);
    assert!(a5.effects.contains(&Effect::SetTimer(Timer::Retry, T / 2)));
}

#[test]
fn a_peer_serves_only_its_own_round_and_what_it_has() {
    let mut story = Story::running(FIVE);
    story.commit("x");
    story.compact("a2", 1);
    let mut a2 = story.probe("a2");
    let (base, last) = (a2.node.log().base(), a2.last());
    a2.fire(Timer::NoSequencer);
    let copy = |terms| {
        let slice = slice(base, terms, last.index);
        [("a5".to_owned(), Message::Copy { round: Term(2), last, slice })]
    };

    assert!(a2.ignores_from("a5", Message::Fetch { round: Term(3), after: base.index }));
    assert!(a2.ignores_from("a5", Message::Fetch { round: Term(2), after: last.index }));
    assert_eq!(
        a2.hear("a5", Message::Fetch { round: Term(2), after: base.index }),
        copy(&[Term(1)])
    );
    assert_eq!(a2.hear("a5", Message::Fetch { round: Term(2), after: base.index - 1 }), copy(&[]));
}

#[test]
fn a_copy_that_outlasts_a_round_is_not_begun_again() {
    let mut story = hub_behind(|story| {
        story.settings.limits.batch = 1;
        story.commit(&["x"; 200].join(" "));
    });
    // After a restart the peer cannot say that any of it is committed.
    story.crash("a2");
    story.restart("a2");
    assert_recovers(&mut story);
}

#[test]
fn a_node_that_learns_in_a_round_that_it_was_expelled_leaves_the_round() {
    let mut story = Story::running(FIVE);
    story.order(Order::Remove(story.id("a5"))).unwrap();
    story.commit("x");
    let (mut a5, _) = after_hearing(&story, credential(Term(3), txid(Term(1), Index(99))));
    a5.give(Input::Fetched(story.node("a2").log().checkpoint()));

    assert_eq!(a5.fire(Timer::Retry), []);
    assert_eq!(a5.node.round(), None);
}

#[test]
fn it_copies_nothing_once_it_has_endorsed_in_that_round() {
    let story = Story::running(FIVE);
    let mut a5 = hearing(&story, credential(Term(3), txid(Term(1), Index(99))));
    assert_eq!(a5.hear("a1", Message::Handover { term: Term(2), to: story.id("a4") }).len(), 1);
    assert_eq!(a5.fire(Timer::Window), []);
}
