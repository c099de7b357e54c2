//! Sessions expire by the log's own time, and their number is bounded.

use std::time::Duration;

use diarchy::service::SessionRefusal::Expired;
use diarchy::service::{Internal, MAX_SESSIONS, Operation, SPENT_NAMES_KEPT, Which};

use crate::replica::{ALICE, BOB, EXPIRY, Replica};

#[test]
fn an_expired_session_is_refused_and_so_is_its_name() {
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
        assert!(replica.service.summary().sessions <= MAX_SESSIONS);
    }
    assert!(replica.submit((ALICE, busy), (1, 0), "").is_ok());
    assert_eq!(replica.submit((ALICE, idle), (1, 0), ""), Err(Expired));
}

/// Opens a session under each of these names, lets all expire, and counts those that were refused.
fn spend(replica: &mut Replica, names: std::ops::Range<usize>) -> usize {
    let refused = names.filter(|number| {
        replica.clock += Duration::from_secs(number.is_multiple_of(1000).into()) * 100;
        replica.open(ALICE, Which::Named(&format!("run-{number}"))).is_err()
    });
    let refused = refused.count();
    replica.clock += 2 * EXPIRY;
    replica.session(BOB);
    refused
}

fn age(replica: &mut Replica) {
    assert!(replica.service.summary().should_age_names);
    replica.apply_bytes(Internal::AgeSpentNames.encode(&[])).unwrap();
    assert!(!replica.service.summary().should_age_names);
}

#[test]
fn however_many_names_expire_no_new_one_is_refused_and_the_latest_are() {
    let (mut replica, all) = (Replica::new(), 11 * SPENT_NAMES_KEPT + 7);
    spend(&mut replica, 0..10);
    age(&mut replica);
    assert_eq!(spend(&mut replica, 0..all), 10);

    let image = replica.service.snapshot().unwrap();
    assert!(image.len() < 2 << 20);
    replica.service.restore(&image).unwrap();
    assert_eq!(spend(&mut replica, all - SPENT_NAMES_KEPT..all), SPENT_NAMES_KEPT);
    assert_eq!(spend(&mut replica, 0..10), 0);
}

#[test]
fn a_filter_that_has_filled_up_is_dropped_a_day_after_names_begin_to_age() {
    let mut replica = Replica::new();
    assert!(spend(&mut replica, 0..700_000) > 0);
    age(&mut replica);
    assert_eq!(spend(&mut replica, 699_990..700_000), 10);
    replica.clock += Duration::from_secs(24 * 3600);
    assert_eq!(spend(&mut replica, 700_000..750_000), 0);
}
