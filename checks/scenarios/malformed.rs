//! Well-typed messages that no working peer would send.

use diarchy::protocol::{Envelope, Index, Input, Message, Term, Timer};

use crate::story::{Story, THREE, credential, slice, txid};

#[test]
fn a_term_with_no_successor_is_ignored() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    a2.fire(Timer::NoSequencer);
    let (term, txid) = (u64::MAX, a2.last());
    for message in [
        Message::Commit { term: Term(term), index: Index::ZERO },
        Message::Credential { credential: credential(Term(term), txid), reply: false },
        Message::Endorse { round: Term(term), txid },
    ] {
        assert!(a2.ignores_from("a3", message));
    }
}

#[test]
fn entries_whose_terms_fall_or_pass_the_senders_are_ignored() {
    let story = Story::running(THREE);
    let mut a2 = story.probe("a2");
    for terms in [&[Term(0)][..], &[Term(2), Term(1)], &[Term(2), Term(3)]] {
        let sync = Message::Sync { term: Term(2), slice: slice(a2.last(), terms, Index::ZERO) };
        assert!(a2.ignores_from("a3", sync));
    }
}

#[test]
fn a_message_in_the_nodes_own_name_is_ignored() {
    let story = Story::running(THREE);
    let (from, incarnation) = (story.id("a2"), story.node("a2").incarnation());
    let message =
        Message::Sync { term: Term(2), slice: slice(txid(Term(2), Index(9)), &[], Index::ZERO) };
    assert!(story.probe("a2").ignores(Input::Message(Envelope { from, incarnation, message })));
}

#[test]
fn the_sequencer_ignores_an_ack_for_an_entry_that_it_never_appended() {
    let story = Story::running(THREE);
    let mut a1 = story.probe("a1");
    let index = a1.last().index + 1;
    assert!(a1.ignores_from("a2", Message::Ack { term: Term(1), index, aside: false }));
}
