//! Messages with an idempotency key.

use std::time::Duration;

use diarchy::service::{Answer, ClientId, KEY_LIFETIME, KeyedRequest, MAX_KEYS, Operation};
use diarchy::{
    protocol::{Index, Term},
    service::KeyedOutcome::{self, Committed, Full, OtherMessage},
};

use crate::replica::{ALICE, BOB, Lengths, Replica};

fn submit(replica: &mut Replica, client: ClientId, key: usize, message: &str) -> KeyedOutcome {
    let digest = u128::from(crc32c::crc32c(message.as_bytes())).to_be_bytes();
    let request = KeyedRequest { key: (key as u128).to_be_bytes(), message: digest };
    match replica.apply(client, Operation::Once(request), message) {
        Some(Answer::Once(answered, outcome)) if answered == request => outcome,
        other => panic!("{other:?} is no answer to it"),
    }
}

#[test]
fn a_retry_gets_the_first_reply_from_any_client_and_after_a_snapshot() {
    let mut replica = Replica::running(Lengths);
    let first = Committed { index: Index(1), reply: "rr".into() };
    assert_eq!(submit(&mut replica, ALICE, 7, "2 1"), first);
    assert_eq!(replica.outputs(), ["o"]);

    let image = replica.service.snapshot().unwrap();
    let mut replica = Replica { index: Index(1), ..Replica::running(Lengths) };
    replica.service.restore(&image).unwrap();
    assert_eq!(submit(&mut replica, BOB, 7, "2 1"), first);
    assert_eq!(submit(&mut replica, BOB, 7, "3 1"), OtherMessage);
    assert!(replica.outputs().is_empty());
}

#[test]
fn a_key_expires_by_the_log_and_not_by_a_new_sequencers_clock() {
    let mut replica = Replica::new();
    let first = submit(&mut replica, ALICE, 7, "x");
    (replica.term, replica.clock) = (Term(2), replica.clock + 100 * KEY_LIFETIME);
    assert_eq!(submit(&mut replica, ALICE, 7, "x"), first);
    replica.clock += KEY_LIFETIME;
    assert_eq!(submit(&mut replica, ALICE, 7, "x"), first);
    replica.clock += Duration::from_millis(1);
    assert_eq!(
        submit(&mut replica, ALICE, 7, "x"),
        Committed { index: Index(4), reply: "ok".into() }
    );
}

#[test]
fn a_full_table_refuses_new_keys_and_forgets_none_early() {
    for (message, room) in [("0", MAX_KEYS), ("1048576", 16)] {
        let mut replica = Replica::running(Lengths);
        let first = submit(&mut replica, ALICE, 0, message);
        assert!((1..room).all(|key| submit(&mut replica, ALICE, key, message) != Full));
        assert_eq!(submit(&mut replica, ALICE, room, message), Full);
        assert_eq!(submit(&mut replica, ALICE, 0, message), first);
        replica.clock += 2 * KEY_LIFETIME;
        assert_ne!(submit(&mut replica, ALICE, room, message), Full);
    }
}
