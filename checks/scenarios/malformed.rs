//! Well-typed messages that no working peer would send.

use diarchy::protocol::{Envelope, Input, Message, Timer};

use crate::story::{Story, THREE, credential, stretch, txid};

#[test]
fn a_term_with_no_successor_is_ignored() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    a2.fire(Timer::NoSequencer);
    let (term, txid) = (u64::MAX, a2.last());
    for message in [
        Message::Commit { term, index: 0 },
        Message::Credential { credential: credential(term, txid), reply: false },
        Message::Endorse { round: term, txid },
    ] {
        assert!(a2.ignores_from("a3", message));
    }
}

#[test]
fn entries_whose_terms_fall_or_pass_the_senders_are_ignored() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    for terms in [&[0][..], &[2, 1], &[2, 3]] {
        let sync = Message::Sync { term: 2, stretch: stretch(a2.last(), terms, 0) };
        assert!(a2.ignores_from("a3", sync));
    }
}

#[test]
fn a_message_in_the_nodes_own_name_is_ignored() {
    let story = Story::running(THREE);
    let (from, incarnation) = (story.id("a2"), story.node("a2").incarnation());
    let message = Message::Sync { term: 2, stretch: stretch(txid(2, 9), &[], 0) };
    assert!(story.probe("a2").ignores(Input::Message(Envelope { from, incarnation, message })));
}

#[test]
fn the_sequencer_ignores_an_ack_for_an_entry_that_it_never_appended() {
    let story = Story::running(THREE);
    let mut a1 = story.probe("a1");
    let index = a1.last().index + 1;
    assert!(a1.ignores_from("a2", Message::Ack { term: 1, index, aside: false }));
}
