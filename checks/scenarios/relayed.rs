//! Credentials that come by way of ZooKeeper inform rank, and do nothing else.

use diarchy::protocol::{Credential, Index, Input, Message, Term, Timer};

use crate::story::{FIVE, MOMENT, Probe, ROUND, Story, T, THREE, credential, txid};

/// A node that has just lost the sequencer of term 1, and an ordinary claim for its round.
fn in_round_two<'a>(story: &'a Story, name: &str) -> (Probe<'a>, Credential) {
    let mut probe = story.probe(name);
    probe.fire(Timer::NoSequencer);
    let claim = credential(Term(2), probe.last());
    (probe, claim)
}

fn reply(credential: Credential) -> Message {
    Message::Credential { credential, reply: true }
}

fn endorsed(sent: Vec<(String, Message)>) -> Option<String> {
    sent.into_iter().find(|(_, it)| matches!(it, Message::Endorse { .. })).map(|(to, _)| to)
}

/// Runs until a later term is led, and relays to each of `names` whenever it enters a round.
fn elect_with_relay(story: &mut Story, names: &str, relay: impl Fn(&Story, u64) -> Input) {
    let give_up_at = story.now() + T + 10 * ROUND;
    while !(story.is_led() && story.term() > Term(1)) {
        assert!(story.now() < give_up_at, "nobody was elected");
        for name in names.split(' ') {
            if let Some(round) = story.node(name).round() {
                story.give(name, [relay(story, round.0)]).unwrap();
            }
        }
        story.wait(MOMENT / 20);
    }
}

#[test]
fn a_node_that_missed_the_best_call_still_endorses_it_and_so_saves_a_round() {
    let mut story = Story::running(FIVE);
    story.trap("a2", "a4 a5", |message| matches!(message, Message::Credential { .. }));
    story.crash("a1");

    let mut unaided = story.clone();
    assert!(!unaided.comes_to(T + ROUND, Story::is_led), "the endorsements split");

    let claim = credential(Term(2), story.node("a2").log().last());
    elect_with_relay(&mut story, "a4 a5", |story, _| Input::Relayed(story.id("a2"), claim));
    assert_eq!((story.sequencer(), story.term()), ("a2", Term(2)));
}

#[test]
fn a_dead_node_that_is_said_to_be_the_best_in_every_round_costs_one() {
    let mut story = Story::running(FIVE);
    story.crash("a1 a2");
    elect_with_relay(&mut story, "a3 a4 a5", |story, round| {
        let best = Credential { backed: true, ..credential(Term(round), txid(Term(1), Index(99))) };
        Input::Relayed(story.id("a2"), best)
    });
    assert_eq!((story.sequencer(), story.term()), ("a3", Term(3)));
}

#[test]
fn it_opens_no_round() {
    let mut story = Story::running(THREE);
    let relayed = Input::Relayed(story.id("a2"), credential(Term(2), txid(Term(1), Index(99))));
    assert!(story.probe("a3").ignores(relayed.clone()));
    story.crash("a3");
    story.restart("a3");
    assert!(story.probe("a3").ignores(relayed));
}

#[test]
fn one_of_another_round_or_of_the_lost_sequencer_or_of_the_node_itself_is_ignored() {
    let story = Story::running(THREE);
    let (mut probe, claim) = in_round_two(&story, "a3");
    for (name, round) in [("a2", 1), ("a2", 3), ("a1", 2), ("a3", 2)] {
        assert!(
            probe.ignores(Input::Relayed(
                story.id(name),
                Credential { round: Term(round), ..claim }
            ))
        );
    }
    assert!(!probe.ignores(Input::Relayed(story.id("a2"), claim)));
}

#[test]
fn they_make_no_quorum_and_back_nobody() {
    let story = Story::running(FIVE);
    let (mut probe, claim) = in_round_two(&story, "a5");
    for name in ["a2", "a3", "a4"] {
        let backed = Credential { backed: true, ..claim };
        assert_eq!(probe.give(Input::Relayed(story.id(name), backed)), []);
    }
    assert_eq!(probe.node.heard_in_round(), story.ids("a5"));
    assert_eq!(endorsed(probe.fire(Timer::Window)), None);
    assert_eq!((probe.node.term(), probe.node.credential()), (Term(1), Some(claim)));
}

#[test]
fn the_window_stays_open_for_a_node_that_was_only_heard_of() {
    let story = Story::running(FIVE);
    let (mut probe, claim) = in_round_two(&story, "a5");
    probe.give(Input::Relayed(story.id("a2"), claim));
    probe.hear("a3", reply(claim));
    assert_eq!(endorsed(probe.hear("a4", reply(claim))), None);
    assert_eq!(endorsed(probe.fire(Timer::Window)).as_deref(), Some("a2"));
}

#[test]
fn what_a_node_says_itself_goes_before_what_is_said_of_it() {
    let story = Story::running(FIVE);
    let (mut probe, claim) = in_round_two(&story, "a5");
    probe.hear("a2", reply(Credential { faults: 9, ..claim }));
    probe.give(Input::Relayed(story.id("a2"), claim));
    probe.hear("a3", reply(claim));
    assert_eq!(endorsed(probe.fire(Timer::Window)).as_deref(), Some("a3"));
}
