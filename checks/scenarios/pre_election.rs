//! How the followers settle on one candidate.

use diarchy::protocol::{Credential, Effect, Index, Input, Message, Role, Term, Timer, Txid};

use crate::story::{FIVE, MOMENT, Probe, ROUND, Story, T, THREE, credential, slice, txid};

fn call(credential: Credential) -> Message {
    Message::Credential { credential, reply: false }
}

fn reply(credential: Credential) -> Message {
    Message::Credential { credential, reply: true }
}

/// A node that has just lost the sequencer of term 1, and where its log ends.
fn in_round_two<'a>(story: &'a Story, name: &str) -> (Probe<'a>, Txid) {
    let mut probe = story.probe(name);
    probe.fire(Timer::NoSequencer);
    let last = probe.last();
    (probe, last)
}

fn heir(mut story: Story) -> String {
    story.crash("a1");
    story.elect_after(1);
    assert_eq!(story.term(), Term(2));
    story.sequencer().into()
}

#[test]
fn fewer_faults_outrank_the_preferred_site_which_outranks_a_lower_number() {
    let mut story = Story::running("a1 b1 a2");
    assert_eq!(heir(story.clone()), "a2");

    story.give("a2", [Input::Faults(1)]).unwrap();
    assert_eq!(heir(story), "b1");
}

#[test]
fn a_standby_ranks_below_a_node_with_many_faults() {
    let mut story = Story::running("a1 a2* a3");
    story.give("a3", [Input::Faults(9)]).unwrap();
    assert_eq!(heir(story), "a3");
}

#[test]
fn a_node_that_stands_aside_ranks_below_a_node_with_many_faults() {
    let mut story = Story::running("a1 a2 a3");
    story.give("a2", [Input::StandAside(true)]).unwrap();
    story.give("a3", [Input::Faults(9)]).unwrap();
    story.wait(MOMENT);
    assert_eq!(heir(story), "a3");
}

#[test]
fn the_newest_log_outranks_everything_else_and_is_never_vetoed() {
    let mut story = Story::running("a1 a2 b1 b2 c1*");
    story.give("c1", [Input::Faults(50)]).unwrap();
    story.cut("a1", "a2 b1 b2");
    story.submit("x");
    story.wait(MOMENT);
    story.crash("b1");
    assert_eq!(heir(story), "c1");
}

#[test]
fn a_node_that_is_cut_off_never_raises_its_term_and_disturbs_nobody_on_its_return() {
    let mut story = Story::running(THREE);
    story.isolate("a3");
    story.wait(5 * T);
    assert_eq!((story.node("a3").round(), story.node("a3").term()), (Some(Term(2)), Term(1)));
    assert_eq!(story.node("a3").heard_in_round(), story.ids("a3"));

    story.heal();
    story.throughout(2 * T, |story| story.term() == Term(1));
    assert_eq!(story.node("a3").round(), None);
    assert_eq!(story.node("a3").sequencer(), Some(story.id("a1")));
}

#[test]
fn the_sequencer_and_those_who_hear_it_ignore_credentials() {
    let story = Story::running(THREE);
    for name in ["a1", "a2"] {
        assert!(
            story
                .probe(name)
                .ignores_from("a3", call(credential(Term(7), txid(Term(6), Index(99)))))
        );
    }
    assert!(story.probe("a1").ignores(Input::Timer(Timer::NoSequencer)));
}

#[test]
fn a_call_is_answered_and_a_reply_is_not() {
    let story = Story::running(FIVE);
    let (mut a2, last) = in_round_two(&story, "a2");
    let claim = credential(Term(2), last);

    assert_eq!(a2.hear("a3", call(claim)), [("a3".into(), reply(claim))]);
    assert_eq!(a2.hear("a4", reply(claim)), []);
    assert_eq!(a2.node.heard_in_round(), story.ids("a2 a3 a4"));
    assert!(a2.ignores(Input::Timer(Timer::NoSequencer)) && a2.ignores(Input::Timer(Timer::Retry)));
}

#[test]
fn a_later_round_is_joined_and_an_earlier_one_is_not_counted() {
    let story = Story::running(FIVE);
    let (mut a2, last) = in_round_two(&story, "a2");

    a2.hear("a3", reply(credential(Term(5), last)));
    assert_eq!((a2.node.round(), a2.node.term()), (Some(Term(5)), Term(1)));
    let answer = a2.hear("a4", call(credential(Term(2), last)));
    assert_eq!(answer, [("a4".into(), reply(credential(Term(5), last)))]);
    assert_eq!(a2.node.heard_in_round(), story.ids("a2 a3"));
}

#[test]
fn a_restarted_node_that_is_called_to_a_spent_round_enters_the_next() {
    let mut story = Story::running(FIVE);
    story.crash("a2");
    story.restart("a2");
    let mut a2 = story.probe("a2");

    a2.hear("a3", call(credential(Term(1), txid(Term::ZERO, Index::ZERO))));
    assert_eq!(a2.node.round(), Some(Term(2)));
}

#[test]
fn a_node_that_has_heard_only_a_quorum_endorses_when_its_window_closes() {
    let story = Story::running(FIVE);
    let (mut a4, last) = in_round_two(&story, "a4");
    a4.hear("a3", reply(credential(Term(2), last)));
    assert_eq!(a4.hear("a2", reply(credential(Term(2), txid(Term::ZERO, Index::ZERO)))), []);

    let endorsement = Message::Endorse { round: Term(2), txid: last };
    assert_eq!(a4.fire(Timer::Window), [("a3".into(), endorsement)], "a2 is behind");
    assert_eq!(a4.node.term(), Term(2));
    assert!(a4.effects.contains(&Effect::SetTimer(Timer::Retry, T / 2)));
    assert!(a4.ignores(Input::Timer(Timer::Window)));

    assert_eq!(
        a4.hear("a5", reply(credential(Term(2), txid(Term(1), Index(99))))),
        [],
        "once in a round"
    );
    a4.fire(Timer::Retry);
    assert_eq!(a4.node.round(), Some(Term(3)));
}

#[test]
fn hearing_everyone_cuts_only_the_first_window_short() {
    let story = Story::running(THREE);
    let (mut a3, last) = in_round_two(&story, "a3");
    let mut later = a3.clone();
    assert_eq!(a3.hear("a2", reply(credential(Term(2), last))).len(), 1);

    later.fire(Timer::Window);
    assert_eq!(later.hear("a2", reply(credential(Term(2), last))), []);
}

#[test]
fn without_a_quorum_a_node_endorses_only_another_that_is_backed() {
    let story = Story::running(FIVE);
    let (mut a3, last) = in_round_two(&story, "a3");
    a3.hear("a2", reply(credential(Term(2), last)));
    assert_eq!(a3.fire(Timer::Window), [("a1 a2 a4 a5".into(), call(credential(Term(2), last)))]);

    a3.hear("a5", call(Credential { backed: true, ..credential(Term(2), last) }));
    assert_eq!(
        a3.fire(Timer::Window),
        [("a5".into(), Message::Endorse { round: Term(2), txid: last })]
    );
}

#[test]
fn a_node_is_backed_by_a_quorum_of_replies_that_are_not_ahead_of_it() {
    let story = Story::running(FIVE);
    let last = story.node("a2").log().last();
    let is_backed_after = |from_a4: Message| {
        let (mut a2, _) = in_round_two(&story, "a2");
        a2.hear("a3", reply(credential(Term(2), last)));
        a2.hear("a4", from_a4);
        a2.fire(Timer::Window);
        a2.fire(Timer::Retry)
            == [(
                "a1 a3 a4 a5".into(),
                call(Credential { backed: true, ..credential(Term(3), last) }),
            )]
    };
    assert!(is_backed_after(reply(credential(Term(2), last))));
    assert!(!is_backed_after(call(credential(Term(2), last))), "a call shows only a one-way link");
    assert!(!is_backed_after(reply(credential(Term(2), txid(Term(1), Index(99))))));
}

#[test]
fn a_backed_node_that_no_longer_hears_a_quorum_keeps_its_term() {
    let story = Story::running(FIVE);
    let (mut a2, last) = in_round_two(&story, "a2");
    a2.hear("a3", reply(credential(Term(2), last)));
    a2.hear("a4", reply(credential(Term(2), last)));
    a2.fire(Timer::Window);
    a2.fire(Timer::Retry);

    a2.fire(Timer::Window);
    assert_eq!((a2.node.round(), a2.node.term()), (Some(Term(3)), Term(2)));
}

#[test]
fn a_candidate_needs_a_quorum_of_endorsements_of_one_round_that_are_not_ahead_of_it() {
    let story = Story::running(FIVE);
    let mut a2 = story.probe("a2");
    let last = a2.last();
    a2.hear("a1", Message::Endorse { round: Term(2), txid: last });
    a2.hear("a3", Message::Endorse { round: Term(3), txid: last });
    assert!(a2.ignores_from("a1", Message::Endorse { round: Term(2), txid: last }));
    a2.hear("a4", Message::Endorse { round: Term(3), txid: txid(Term::ZERO, Index::ZERO) });
    a2.hear("a5", Message::Endorse { round: Term(3), txid: txid(Term(1), Index(99)) });
    assert_eq!((a2.node.role(), a2.node.term()), (Role::Follower, Term(1)));

    let answer = a2.hear("a1", Message::Endorse { round: Term(3), txid: last });
    assert_eq!(
        answer,
        [("a1 a3 a4 a5".into(), Message::RequestVote { term: Term(3), txid: last })]
    );
    assert_eq!(a2.node.role(), Role::Candidate);
}

#[test]
fn a_node_does_not_stand_in_a_term_that_is_past_or_in_which_it_has_voted() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    let last = a2.last();
    a2.hear("a3", Message::RequestVote { term: Term(3), txid: last });
    for round in [2, 3] {
        assert!(a2.ignores_from("a1", Message::Endorse { round: Term(round), txid: last }));
    }
}

#[test]
fn an_endorser_takes_no_more_entries_from_the_old_sequencer() {
    let story = Story::running(THREE);
    let (mut a3, last) = in_round_two(&story, "a3");
    a3.hear("a2", reply(credential(Term(2), last)));
    a3.hear("a1", Message::Sync { term: Term(1), slice: slice(last, &[Term(1)], Index::ZERO) });
    assert_eq!(a3.last(), last);
}

#[test]
fn a_round_whose_endorsements_are_lost_is_followed_by_another() {
    let mut story = Story::running(THREE);
    story.trap("a3", "a2", |message| matches!(message, Message::Endorse { round: Term(2), .. }));
    story.crash("a1");

    assert!(story.elect_after(1) < T + ROUND + T / 4 + MOMENT);
    assert_eq!(story.term(), Term(3));
}

#[test]
fn a_node_with_a_hung_disk_makes_no_claim() {
    let mut story = Story::running(FIVE);
    story.hold_flushes("a2");
    story.submit("x");
    story.wait(MOMENT);
    assert_eq!(heir(story), "a3");
}

#[test]
fn a_node_that_reached_a_quorum_does_not_settle_for_the_first_backed_answer() {
    let story = Story::running(FIVE);
    let mut a5 = story.probe("a5");
    let claim = |round, reply| Message::Credential {
        credential: Credential {
            backed: true,
            ..credential(Term(round), story.node("a5").log().last())
        },
        reply,
    };
    let endorses = |sent: Vec<(String, Message)>| {
        sent.into_iter().find_map(|(to, it)| matches!(it, Message::Endorse { .. }).then_some(to))
    };
    a5.fire(Timer::NoSequencer);
    a5.hear("a2", claim(2, true));
    a5.hear("a3", claim(2, true));
    a5.fire(Timer::Window);
    a5.fire(Timer::Retry);

    a5.hear("a4", claim(3, false));
    assert_eq!(endorses(a5.fire(Timer::Window)), None);
    a5.hear("a4", claim(3, true));
    assert_eq!(endorses(a5.fire(Timer::Window)).as_deref(), Some("a4"), "now it is cut off");
}

#[test]
fn a_node_that_was_asked_to_vote_gives_the_candidate_t_before_it_endorses_in_the_next_round() {
    let story = Story::running(FIVE);
    let window = |effects: &[Effect]| {
        effects.iter().rev().find_map(|effect| match effect {
            Effect::SetTimer(Timer::Window, after) => Some(*after),
            _ => None,
        })
    };
    for (votes_first, is_ahead) in itertools::iproduct!([true, false], [true, false]) {
        let mut a4 = story.probe("a4");
        let txid = if is_ahead { Txid::default() } else { a4.last() };
        let request = a4.letter("a2", Message::RequestVote { term: Term(2), txid });
        let next = a4.letter("a2", call(credential(Term(3), txid)));
        a4.fire(Timer::NoSequencer);
        for input in if votes_first { [request, next] } else { [next, request] } {
            a4.give(input);
        }
        assert_eq!((a4.node.round(), window(&a4.effects)), (Some(Term(3)), Some(T)));
        a4.fire(Timer::Window);
        assert_eq!((a4.node.round(), window(&a4.effects)), (Some(Term(3)), Some(T / 4)));
    }
}
