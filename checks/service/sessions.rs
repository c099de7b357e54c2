//! Each message is applied once and in order, within bounded memory.

use diarchy::service::{
    Answer, Digest, MAX_IN_FLIGHT, MAX_MESSAGE, MAX_SESSION_NAME, Operation, Which,
};
use diarchy::{
    protocol::Index,
    service::SessionRefusal::{Expired, NameTooLong, OutOfOrder, ReplyForgotten, TakenOver},
};

use crate::replica::{ALICE, BOB, EXPIRY, Lengths, Replica};

#[test]
fn a_retry_gets_the_first_answer_and_a_gap_is_refused() {
    let mut replica = Replica::new();
    let alice = (ALICE, replica.session(ALICE));
    let first = replica.submit(alice, (1, 0), "one");
    assert_eq!(first, Ok((Index(2), "ok".into())));
    assert_eq!(replica.submit(alice, (3, 0), "three"), Err(OutOfOrder));
    assert_eq!(replica.submit(alice, (2, 0), "two").unwrap().0, Index(4));
    assert_eq!(replica.submit(alice, (1, 0), "one"), first);
    assert_eq!(replica.outputs(), ["one", "two"]);
}

#[test]
fn replies_are_kept_until_answered_and_for_no_more_than_may_be_in_flight() {
    let mut replica = Replica::new();
    let alice = (ALICE, replica.session(ALICE));
    for number in 1..=MAX_IN_FLIGHT + 1 {
        replica.submit(alice, (number, 0), "").unwrap();
    }
    assert_eq!(replica.submit(alice, (1, 0), ""), Err(ReplyForgotten));
    assert_eq!(replica.submit(alice, (2, 0), "").unwrap().0, Index(3));
    replica.submit(alice, (MAX_IN_FLIGHT + 2, 100), "").unwrap();
    assert_eq!(replica.submit(alice, (100, 0), ""), Err(ReplyForgotten));
    assert_eq!(replica.submit(alice, (101, 0), "").unwrap().0, Index(102));
    assert_eq!(replica.outputs().len() as u64, MAX_IN_FLIGHT + 2);
}

#[test]
fn large_replies_are_shed_but_their_messages_are_not_applied_again() {
    let mut replica = Replica::running(Lengths);
    let sessions = [(); 40].map(|()| (ALICE, replica.session(ALICE)));
    for session in sessions {
        replica.submit(session, (1, 0), "1000000 1").unwrap();
    }
    let image = replica.service.snapshot().unwrap();
    assert!(image.len() < 17 << 20, "{} bytes", image.len());
    assert_eq!(replica.submit(sessions[0], (1, 0), "1000000 1"), Err(ReplyForgotten));
    assert!(replica.submit(sessions[39], (1, 0), "1000000 1").is_ok());
    assert_eq!(replica.outputs().len(), 40);
}

#[test]
fn a_name_is_taken_over_with_its_count_and_digest() {
    let mut replica = Replica::new();
    let (session, _) = replica.open(ALICE, Which::Named("day")).unwrap();
    replica.submit((ALICE, session), (1, 0), "one").unwrap();
    let open = Operation::Open { tag: 1, which: Which::Named("day"), expiry: EXPIRY };
    let digest = Digest::default().with(b"one");
    let opened = Answer::Opened { tag: 1, session, committed: 1, digest };
    assert_eq!(replica.apply(BOB, open, ""), Some(opened));
    assert_eq!(replica.submit((ALICE, session), (2, 1), "alice's"), Err(TakenOver));
    replica.submit((BOB, session), (2, 1), "bob's").unwrap();
    assert_eq!(replica.outputs(), ["one", "bob's"]);
}

#[test]
fn a_late_copy_of_an_open_does_not_pass_anothers_messages_off_as_ones_own() {
    let mut replica = Replica::new();
    let (session, _) = replica.open(ALICE, Which::Named("day")).unwrap();
    replica.open(BOB, Which::Named("day")).unwrap();
    replica.submit((BOB, session), (1, 0), "bob's").unwrap();
    replica.open(ALICE, Which::Named("day")).unwrap();
    assert_eq!(replica.submit((ALICE, session), (1, 0), "alice's first"), Err(TakenOver));
    assert_eq!(replica.submit((ALICE, session), (2, 0), "alice's second"), Err(TakenOver));
    assert_eq!(replica.outputs(), ["bob's"]);
}

#[test]
fn only_its_owner_closes_a_session_and_a_named_one_stays() {
    let mut replica = Replica::new();
    let unnamed = replica.session(ALICE);
    let (named, _) = replica.open(ALICE, Which::Named("day")).unwrap();
    replica.apply(BOB, Operation::Close { session: unnamed }, "");
    for session in [unnamed, named] {
        replica.submit((ALICE, session), (1, 0), "one").unwrap();
        replica.apply(ALICE, Operation::Close { session }, "");
    }
    assert_eq!(replica.open(ALICE, Which::Existing(unnamed)), Err(Expired));
    assert_eq!(replica.open(BOB, Which::Named("day")), Ok((named, 1)));
}

#[test]
fn a_name_has_a_limit() {
    let mut replica = Replica::new();
    let name = "n".repeat(MAX_SESSION_NAME + 1);
    assert_eq!(replica.open(ALICE, Which::Named(&name)), Err(NameTooLong));
    assert!(replica.open(ALICE, Which::Named(&name[1..])).is_ok());
}

#[test]
fn an_oversized_result_costs_only_that_message_its_outputs() {
    let mut replica = Replica::running(Lengths);
    let (alice, over) = ((ALICE, replica.session(ALICE)), MAX_MESSAGE + 1);
    let messages = ["1 1".into(), format!("1 3 {over}"), format!("{over} 3"), "1 2".into()];
    let refused = (1..).zip(messages).map(|(number, message)| {
        replica.submit(alice, (number, 0), &message).unwrap().1.starts_with(b"error")
    });
    assert_eq!(refused.collect::<Vec<_>>(), [false, true, true, false]);
    assert_eq!(replica.outputs(), ["o", "oo"]);
}

#[test]
fn an_entry_that_cannot_be_read_stops_the_node() {
    let failure = Replica::new().apply_bytes("12345678\x63".into()).unwrap_err();
    assert!(failure.to_string().contains("upgrade"));
}

#[test]
fn the_digest_tells_order_and_line_breaks_apart() {
    let inputs: [&[&str]; 6] = [&[], &[""], &["a", "b"], &["b", "a"], &["ab"], &["ab", ""]];
    let digest =
        |lines: &[&str]| lines.iter().fold(Digest::default(), |it, line| it.with(line.as_bytes()));
    assert_eq!(std::collections::HashSet::from(inputs.map(digest)).len(), inputs.len());
}
