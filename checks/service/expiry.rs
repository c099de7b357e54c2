//! Sessions expire by the log's own time, and their number is bounded.

use std::time::Duration;

use diarchy::service::SessionRefusal::Expired;
use diarchy::service::{MAX_SESSIONS, Operation, Which};

use crate::replica::{ALICE, BOB, EXPIRY, Replica};

#[test]
fn an_expired_session_is_refused_and_its_name_is_never_new_again() {
    let mut replica = Replica::new();
    let (session, _) = replica.open(ALICE, Which::Named("day")).unwrap();
    replica.clock += EXPIRY;
    replica.submit((ALICE, session), (1, 0), "in time").unwrap();
    replica.clock += EXPIRY + Duration::from_secs(1);
    assert_eq!(replica.submit((ALICE, session), (2, 1), "late"), Err(Expired));
    assert_eq!(replica.open(BOB, Which::Named("day")), Err(Expired));
    assert_eq!(replica.open(BOB, Which::Existing(session)), Err(Expired));
    assert!(replica.open(BOB, Which::Named("night")).is_ok());
    assert_eq!(replica.outputs(), ["in time"]);
}

#[test]
fn a_touch_keeps_a_session() {
    let mut replica = Replica::new();
    let (touched, idle) = (replica.session(ALICE), replica.session(ALICE));
    for _ in 0..4 {
        replica.clock += EXPIRY / 2;
        replica.apply(ALICE, Operation::Touch { session: touched }, "");
    }
    assert!(replica.submit((ALICE, touched), (1, 0), "").is_ok());
    assert_eq!(replica.submit((ALICE, idle), (1, 0), ""), Err(Expired));
}

#[test]
fn a_new_sequencers_clock_expires_nothing() {
    let mut replica = Replica::new();
    let alice = (ALICE, replica.session(ALICE));
    for (number, clock) in [(1, replica.clock * 2), (2, Duration::ZERO)] {
        (replica.term, replica.clock) = (replica.term + 1, clock);
        assert!(replica.submit(alice, (number, 0), "").is_ok());
    }
}

#[test]
fn a_full_table_drops_those_unused_for_longest() {
    let mut replica = Replica::new();
    let (busy, idle) = (replica.session(ALICE), replica.session(ALICE));
    for _ in 0..MAX_SESSIONS {
        replica.clock += Duration::from_micros(1);
        replica.apply(ALICE, Operation::Touch { session: busy }, "");
        replica.session(BOB);
        assert!(replica.service.sessions() <= MAX_SESSIONS);
    }
    assert!(replica.submit((ALICE, busy), (1, 0), "").is_ok());
    assert_eq!(replica.submit((ALICE, idle), (1, 0), ""), Err(Expired));
}
