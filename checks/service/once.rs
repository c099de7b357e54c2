//! Messages with an idempotency key.

use std::time::Duration;

use diarchy::service::{
    Answer, ClientId, Internal, KEY_LIFETIME, KeyedRequest, MAX_KEYS, Operation, SEALED_KEYS_BUDGET,
};
use diarchy::{
    protocol::{Index, Term},
    service::KeyedOutcome::{self, Committed, Full, OtherMessage},
};

use crate::replica::{ALICE, BOB, Lengths, Replica};

fn submit(replica: &mut Replica, client: ClientId, key: usize, message: &str) -> KeyedOutcome {
    let digest = u128::from(crc32c::crc32c(message.as_bytes())).to_le_bytes();
    let key = (key as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).to_be_bytes();
    let request = KeyedRequest { key, message: digest };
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
fn until_it_may_be_sealed_a_full_table_refuses_new_keys_and_forgets_none_early() {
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

fn allow_sealing(replica: &mut Replica) {
    assert!(replica.service.summary().should_allow_sealed_keys);
    replica.apply_bytes(Internal::AllowSealedKeys.encode(&[])).unwrap();
    assert!(!replica.service.summary().should_allow_sealed_keys);
}

#[test]
fn sealed_keys_are_answered_and_expire_as_those_in_the_table_do() {
    let (mut replica, count) = (Replica::running(Lengths), 2 * MAX_KEYS + 10);
    let (start, step) = (replica.clock, Duration::from_millis(1));
    let message = |key: usize| format!("{} 1", key % 5);
    let mut outcomes = Vec::new();
    for key in 0..count {
        if key == MAX_KEYS {
            assert_eq!(replica.service.snapshot().unwrap()[0], 1, "release 0.1.0 can restore it");
            allow_sealing(&mut replica);
        }
        replica.clock = start + step * key as u32;
        outcomes.push(submit(&mut replica, ALICE, key, &message(key)));
    }
    assert_eq!(replica.outputs().len(), count);
    let image = replica.service.snapshot().unwrap();
    assert!(image.len() < 32 * count, "{} bytes", image.len());
    replica.service.reset();
    replica.service.restore(&image).unwrap();

    let expired = 1000;
    replica.clock = start + KEY_LIFETIME + step * expired as u32;
    for key in (expired..count).step_by(7).chain([count - 1]) {
        assert_eq!(submit(&mut replica, BOB, key, &message(key)), outcomes[key]);
    }
    assert_eq!(submit(&mut replica, BOB, expired, "9"), OtherMessage);
    assert!(replica.outputs().is_empty());
    assert!(matches!(submit(&mut replica, BOB, expired - 1, "9"), Committed { .. }));

    replica.clock += 2 * KEY_LIFETIME;
    submit(&mut replica, BOB, 0, "0");
    assert!(replica.service.snapshot().unwrap().len() < 200);
}

#[test]
fn sealed_keys_have_a_bound_too_and_none_is_forgotten_early() {
    let (mut replica, message) = (Replica::running(Lengths), "1048576");
    let first = submit(&mut replica, ALICE, 0, message);
    (1..8).for_each(|key| drop(submit(&mut replica, ALICE, key, message)));
    allow_sealing(&mut replica);
    let refused = (8..1000).find(|&key| submit(&mut replica, ALICE, key, message) == Full);
    assert_eq!(refused, Some((SEALED_KEYS_BUDGET >> 20) + 16));
    assert_eq!(submit(&mut replica, ALICE, 0, message), first);
    replica.clock += 2 * KEY_LIFETIME;
    assert_ne!(submit(&mut replica, ALICE, 1000, message), Full);
}
