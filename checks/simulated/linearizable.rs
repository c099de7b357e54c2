//! The check of clients' histories takes a good one, and rejects each kind of bad one.

use std::sync::Arc;

use bytes::Bytes;
use diarchy::simulation::{
    Call, Factory, KeyCall, KeyDeed, are_keys_linearizable, is_linearizable,
};
use diarchy::{
    protocol::Index,
    service::{Application, Failure, Image, NO_SETTINGS, Outputs},
};

/// Replies with all the messages so far.
struct Appending(Vec<u8>);

impl Application for Appending {
    fn apply(&mut self, message: &[u8], _: &mut Outputs) -> Result<Bytes, Failure> {
        self.0.extend(message);
        Ok(self.0.clone().into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(self.0.clone().into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.0 = image.into();
        Ok(())
    }
}

fn call(
    message: &'static str,
    [sent, answered]: [i64; 2],
    index: u64,
    reply: &'static str,
) -> Call {
    Call {
        message: message.into(),
        sent,
        answered: Some(answered),
        index: Index(index),
        reply: Some(reply.into()),
        ..Call::default()
    }
}

fn passes<const N: usize>(calls: [Call; N]) -> bool {
    let application: Factory = Arc::new(|| Box::new(Appending(Vec::new())));
    is_linearizable(&application, NO_SETTINGS, calls.into())
}

#[test]
fn calls_that_overlap_may_commit_in_either_order() {
    assert!(passes([call("a", [1, 4], 7, "a"), call("b", [2, 3], 9, "ab")]));
    assert!(passes([call("a", [1, 4], 9, "ba"), call("b", [2, 3], 7, "b")]));
}

#[test]
fn a_call_in_doubt_may_commit_long_after_but_not_before_it_was_sent() {
    let in_doubt = |sent| Call { answered: None, reply: None, ..call("a", [sent, 0], 8, "") };
    assert!(passes([in_doubt(1), call("b", [2, 3], 7, "b"), call("c", [4, 5], 9, "bac")]));
    assert!(!passes([in_doubt(6), call("b", [2, 3], 7, "b"), call("c", [4, 5], 9, "bac")]));
}

#[test]
fn a_call_cannot_commit_ahead_of_one_that_was_answered_before_it_was_sent() {
    assert!(!passes([call("a", [1, 2], 9, "ba"), call("b", [3, 4], 7, "b")]));
}

#[test]
fn a_lost_repeated_or_invented_message_is_rejected() {
    for reply in ["b", "aab", "axb"] {
        assert!(!passes([call("a", [1, 2], 7, "a"), call("b", [3, 4], 9, reply)]), "{reply}");
    }
}

#[test]
fn a_stale_read_or_a_wrong_comparison_of_a_key_is_rejected() {
    let at =
        |sent, answered, deed| KeyCall { key: "k".into(), sent, answered: Some(answered), deed };
    let put = |if_version, outcome| KeyDeed::Write { value: Some("v".into()), if_version, outcome };
    let first = at(2, 4, put(None, Ok(Some(Index(7)))));
    let passes = |second| are_keys_linearizable(vec![first.clone(), second]);
    assert!(passes(at(3, 5, KeyDeed::Read(None))));
    assert!(!passes(at(5, 6, KeyDeed::Read(None))));
    assert!(passes(at(5, 6, KeyDeed::Read(Some((Index(7), "v".into()))))));
    assert!(passes(at(5, 6, put(Some(Index(7)), Ok(Some(Index(8)))))));
    assert!(!passes(at(5, 6, put(Some(Index(0)), Ok(Some(Index(8)))))));
}
