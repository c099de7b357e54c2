//! Who gets a lease, when it ends, and what late messages can do.

use std::time::Duration;

use diarchy::service::{Command, Operation, Response};
use diarchy::wire::{MAX_MESSAGE, codec};
use diarchy::{
    protocol::Index,
    service::leases::{
        BadTerms, CLAIM_WINDOW, Expiries, Intent, Lapse, LeaseCommand, LeaseRequest,
        MAX_CONTENDERS, MAX_LEASES, MAX_TTL, Standing, Terms,
    },
};

use crate::lessor::{Lessor, STEP, TTL, window};
use crate::replica::{ALICE, Replica};

const SECOND: Duration = Duration::from_secs(1);

/// The first request of a process that has just been told the log's last index.
fn claim(lessor: &Lessor, terms: Terms, instance: u64) -> LeaseRequest {
    let intent = Intent::Renew { progress: u64::MAX, seen: lessor.replica.index, resigned: 0 };
    LeaseRequest { terms, instance, number: 1, intent }
}

#[test]
fn a_healthy_holder_is_never_displaced() {
    let mut lessor = Lessor::new();
    let mut humble = lessor.join("humble", -5);
    let token = lessor.token(&humble).unwrap();
    let mut proud = lessor.join("proud", 5);
    proud.set_progress(1000);
    lessor.run(20 * TTL, [&mut humble, &mut proud]);
    assert_eq!((lessor.token(&humble), lessor.line()), (Some(token), "humble proud".into()));
}

#[test]
fn the_next_holder_is_chosen_by_progress_then_faults_then_priority() {
    let mut lessor = Lessor::new();
    let mut first = lessor.join("first", 0);
    for id in ["flaky", "ahead"] {
        let mut crashing = lessor.join(id, 0);
        crashing.leave(true);
        lessor.run(STEP, [&mut crashing]);
    }
    let [mut flaky, mut low, mut high, mut ahead] =
        [("flaky", 9), ("low", 1), ("high", 2), ("ahead", 0)].map(|(id, it)| lessor.join(id, it));
    ahead.set_progress(1);
    lessor.run(SECOND, [&mut first, &mut flaky, &mut low, &mut high, &mut ahead]);
    assert_eq!(lessor.line(), "first ahead! high low flaky!");

    // The worst always asks first, and each takes over with no wait.
    let mut all = [flaky, low, high, ahead, first];
    for (leaver, line) in
        [(4, "ahead! high low flaky!"), (3, "high low flaky!"), (2, "low flaky!"), (1, "flaky!")]
    {
        let token = lessor.token(&all[leaver]).unwrap();
        all[leaver].leave(false);
        lessor.run(2 * STEP, all.each_mut());
        assert_eq!(lessor.line(), line);
        assert!(all[leaver].has_left() && lessor.token(&all[leaver - 1]) > Some(token));
        lessor.run(SECOND, all.each_mut());
    }
}

#[test]
fn a_dead_holder_is_replaced_after_its_ttl_and_loses_to_a_steady_one() {
    let mut lessor = Lessor::new();
    let dead = lessor.join("flaky", 9);
    let until = dead.grant(lessor.now).unwrap().until;
    let renewed = until - TTL * 9 / 10;
    let (mut again, mut steady) = (lessor.join("flaky", 9), lessor.join("steady", 0));
    lessor.run(renewed + TTL - lessor.now, [&mut again, &mut steady]);
    assert_eq!(lessor.line(), "flaky flaky steady");
    lessor.run(2 * STEP, [&mut again, &mut steady]);
    assert_eq!(lessor.line(), "steady flaky!");

    lessor.run(window().length() - SECOND, [&mut again, &mut steady]);
    assert_eq!(lessor.line(), "steady flaky!");
    lessor.run(2 * SECOND, [&mut again, &mut steady]);
    assert_eq!(lessor.line(), "steady flaky");
}

#[test]
fn a_better_contender_that_is_dead_costs_one_window() {
    let mut lessor = Lessor::new();
    let [mut first, _dead, mut alive] =
        [("first", 0), ("dead", 9), ("alive", 0)].map(|(id, it)| lessor.join(id, it));
    first.leave(false);
    lessor.run(CLAIM_WINDOW, [&mut first, &mut alive]);
    assert_eq!(lessor.line(), "- dead alive");
    lessor.run(6 * STEP, [&mut alive]);
    assert_eq!(lessor.line(), "alive dead");
}

#[test]
fn a_better_contender_that_dies_after_its_claim_costs_two() {
    let mut lessor = Lessor::new();
    let [mut first, _dead, mut dying, mut alive] =
        [("first", 0), ("dead", 9), ("dying", 8), ("alive", 0)].map(|(id, it)| lessor.join(id, it));
    first.leave(false);
    lessor.run(5 * STEP, [&mut first, &mut dying, &mut alive]);
    lessor.run(2 * CLAIM_WINDOW - 5 * STEP, [&mut alive]);
    assert_eq!(lessor.line(), "- dead dying alive");
    lessor.run(6 * STEP, [&mut alive]);
    assert_eq!(lessor.line(), "alive dead dying");
}

#[test]
fn no_copy_of_any_earlier_request_changes_anything() {
    let mut lessor = Lessor::new();
    let [_dead, mut leaver, mut resigner, mut waiter] =
        ["dead", "leaver", "resigner", "waiter"].map(|id| lessor.join(id, 0));
    lessor.run(TTL, [&mut leaver, &mut resigner, &mut waiter]);
    leaver.leave(true);
    lessor.run(SECOND, [&mut leaver, &mut resigner, &mut waiter]);
    resigner.resign();
    resigner.set_progress(7);
    lessor.run(SECOND, [&mut resigner, &mut waiter]);
    assert_eq!(lessor.line(), "resigner! waiter");

    let (before, requests) = (lessor.grid(), lessor.requests.clone());
    for request in requests.iter().chain(requests.iter().rev()) {
        lessor.ask(request.clone());
        assert_eq!(lessor.grid(), before, "after {request:?}");
    }
    // Nor do copies keep the dead alive, or bring them back.
    for _ in 0..6 {
        requests.iter().for_each(|request| _ = lessor.ask(request.clone()));
        lessor.run(SECOND, []);
    }
    assert_eq!(lessor.grid(), None);
}

#[test]
fn a_leave_that_overtakes_the_first_renewal_still_stands() {
    for is_known in [false, true] {
        let mut lessor = Lessor::new();
        let _other = is_known.then(|| lessor.join("other", 0));
        let (before, mut hasty) = (lessor.line(), lessor.holder("hasty", 0));
        let renewal = hasty.next_request(lessor.now).unwrap();
        hasty.leave(false);
        lessor.run(STEP, [&mut hasty]);
        assert_eq!((lessor.ask(renewal).standing, lessor.line()), (Standing::Absent, before));
    }
}

#[test]
fn a_lapse_is_void_once_a_later_renewal_is_logged() {
    let mut lessor = Lessor::new();
    let mut holder = lessor.join("holder", 0);
    let renewed = lessor.replica.index;
    lessor.run(SECOND, [&mut holder]);
    lessor.log(LeaseCommand::Lapse(Lapse { lease: "grid".into(), renewed }));
    assert_eq!(lessor.line(), "holder");
}

#[test]
fn a_holder_counts_from_the_request_and_never_resumes_a_tenure() {
    let mut lessor = Lessor::new();
    let mut holder = lessor.join("holder", 0);
    let first = lessor.token(&holder).unwrap();
    lessor.pass(SECOND);
    let (asked, answer) = (lessor.now, lessor.ask(holder.next_request(lessor.now).unwrap()));
    lessor.pass(2 * SECOND);
    holder.receive(lessor.now, answer);
    assert_eq!(holder.grant(lessor.now).unwrap().until, asked + TTL * 9 / 10);

    let late = lessor.ask(holder.next_request(lessor.now).unwrap());
    lessor.pass(3 * SECOND);
    holder.receive(lessor.now, late);
    assert_eq!((late.standing, lessor.token(&holder)), (Standing::Holding(first), None));
    lessor.run(STEP, [&mut holder]);
    assert!(lessor.token(&holder) > Some(first) && lessor.line() == "holder!");
}

#[test]
fn a_holder_that_is_heard_but_cannot_hear_makes_way() {
    let mut lessor = Lessor::new();
    let (mut deaf, mut other) = (lessor.join("deaf", 0), lessor.join("other", 0));
    deaf.set_progress(9);
    let began = lessor.now;
    while lessor.token(&other).is_none() {
        deaf.next_request(lessor.now).map(|request| lessor.ask(request));
        lessor.run(STEP, [&mut other]);
        assert!(lessor.now < began + TTL);
    }
    assert_eq!((lessor.token(&deaf), lessor.line()), (None, "other deaf!".into()));
}

#[test]
fn a_new_sequencer_neither_shortens_a_lease_nor_starts_it_afresh() {
    for step in [-3600, 3600] {
        let mut lessor = Lessor::new();
        let mut follower = Expiries::default();
        let mut lapses = |lessor: &Lessor, is_sequencer| {
            let table = lessor.replica.service.coordination().leases();
            follower.notice(lessor.now, table);
            follower.lapses(lessor.now, table, is_sequencer).len()
        };
        let _both = (lessor.join("holder", 0), lessor.join("waiter", 0));
        assert_eq!(lapses(&lessor, false), 0);

        lessor.pass(TTL - STEP);
        lessor.replica.term += 1;
        let stepped = lessor.replica.clock.as_secs().strict_add_signed(step);
        lessor.replica.clock = Duration::from_secs(stepped);
        assert_eq!(lapses(&lessor, true), 0);
        lessor.pass(STEP);
        assert_eq!(lapses(&lessor, true), 1, "the outage is not held against the one that waits");
        lessor.pass(TTL);
        assert_eq!(lapses(&lessor, true), 2);
    }
}

#[test]
fn a_node_that_was_frozen_within_a_turn_does_not_count_that_time() {
    let mut lessor = Lessor::new();
    let (read_at, mut expiries) = (lessor.now, Expiries::default());
    lessor.pass(10 * TTL);
    lessor.join("holder", 0);
    let (table, now) = (lessor.replica.service.coordination().leases(), lessor.now);
    expiries.notice(read_at, table);
    let lapses =
        [now, now + TTL - STEP, now + TTL].map(|at| expiries.lapses(at, table, true).len());
    assert_eq!(lapses, [0, 0, 1]);
}

#[test]
fn a_ttl_cannot_be_cut_by_a_later_request() {
    let mut lessor = Lessor::new();
    lessor.join("holder", 0);
    let mut request = lessor.requests.last().unwrap().clone();
    (request.number, request.terms.ttl) = (u64::MAX, SECOND);
    assert_eq!(lessor.ask(request).standing, Standing::OtherTerms);
    lessor.run(2 * SECOND, []);
    assert_eq!(lessor.line(), "holder");
}

#[test]
fn the_table_is_bounded_and_its_list_fits_one_message() {
    let mut lessor = Lessor::new();
    let terms = |lease: usize| {
        let named = Terms::new(format!("{lease:0128}"), "i".repeat(64));
        Terms { ttl: MAX_TTL - Duration::from_nanos(1), priority: i64::MIN, ..named }
    };
    for instance in 0..=MAX_CONTENDERS {
        let standing = lessor.ask(claim(&lessor, terms(0), instance as u64)).standing;
        assert_eq!(standing == Standing::NoRoom, instance == MAX_CONTENDERS);
    }
    let fullest =
        codec::encode(&Response::Leases(lessor.replica.service.coordination().leases().list(None)));
    assert!(fullest.len() * MAX_LEASES < MAX_MESSAGE);

    for lease in 1..=MAX_LEASES {
        let standing = lessor.ask(claim(&lessor, terms(lease), 0)).standing;
        assert_eq!(standing == Standing::NoRoom, lease == MAX_LEASES);
    }
    // An unused lease makes room, and is not brought back by a late copy.
    let late = lessor.requests.iter().find(|it| it.terms == terms(1)).unwrap().clone();
    lessor.ask(LeaseRequest { number: 2, intent: Intent::Leave { failed: false }, ..late.clone() });
    let newcomer = claim(&lessor, terms(MAX_LEASES), 0);
    assert_eq!(lessor.ask(newcomer).standing, Standing::Holding(lessor.replica.index));
    assert_eq!(lessor.ask(late).standing, Standing::Absent);
}

#[test]
fn bad_terms_are_named() {
    let check = |lease: &str, id: &str, ttl| Terms { ttl, ..Terms::new(lease, id) }.check();
    assert_eq!(check("grid/north ü", "host-1", TTL), Ok(()));
    for bad in ["", "a\tb", &"x".repeat(129)] {
        assert_eq!(check(bad, "id", TTL), Err(BadTerms::Name));
        assert_eq!(check("grid", bad, TTL), Err(BadTerms::Id));
    }
    for ttl in [Duration::ZERO, Duration::MAX] {
        assert_eq!(check("grid", "id", ttl), Err(BadTerms::Ttl));
    }
}

/// `x` holds `grid`, and `y` has had a fault.
const TABLE: &str = "0104677269640101616c6963652e2e2e017805000100b0ea010201010102b0ea010000010179008088debe011e87959cd6030404000404008088debe0100";

#[test]
fn an_image_holds_the_pinned_table_and_restores() {
    let mut lessor = Lessor::new();
    let (mut x, mut y) = (lessor.join("x", -1), lessor.join("y", 0));
    y.leave(true);
    lessor.run(STEP, [&mut y]);
    let image = lessor.replica.service.snapshot().unwrap();
    assert!(hex::encode(&image).contains(TABLE), "{}", hex::encode(&image));

    let token = lessor.token(&x).unwrap();
    lessor.replica.service = Replica::new().service;
    lessor.replica.service.restore(&image).unwrap();
    lessor.expiries = Expiries::default();
    let mut y = lessor.join("y", 0);
    lessor.run(2 * TTL, [&mut x, &mut y]);
    assert_eq!((lessor.token(&x), lessor.line()), (Some(token), "x y!".into()));
}

#[test]
fn commands_are_pinned() {
    let request = |intent| LeaseCommand::Request {
        request: LeaseRequest { terms: Terms::new("g", "x"), instance: 7, number: 300, intent },
        fault_window: diarchy::service::FaultWindow::new(SECOND, 1.0, 0),
    };
    for (command, pinned) in [
        (
            request(Intent::Renew { progress: 1, seen: Index(2), resigned: 3 }),
            "04000167017805000007ac02000102030200",
        ),
        (request(Intent::Leave { failed: true }), "04000167017805000007ac0201010200"),
        (LeaseCommand::Lapse(Lapse { lease: "g".into(), renewed: Index(300) }), "04010167ac02"),
    ] {
        let operation = Operation::Lease(command.into());
        let command = Command { client: ALICE, operation, payload: &[] };
        let bytes = [&ALICE.0[..], &hex::decode(pinned).unwrap()].concat();
        assert_eq!(command.encode(), bytes);
        assert_eq!(Command::decode(&bytes), Some(command));
    }
}

#[test]
fn a_holder_on_a_slow_link_does_not_retry_without_pause() {
    let mut lessor = Lessor::new();
    let mut holder = lessor.join("x", 0);
    let (before, mut on_their_way) = (lessor.requests.len(), Vec::new());
    for _ in 0..1000 {
        lessor.pass(STEP);
        let now = lessor.now;
        if let Some(request) = holder.next_request(now) {
            on_their_way.push((now + 8 * STEP, lessor.ask(request)));
        }
        for (_, answer) in on_their_way.extract_if(.., |(due, _)| *due <= now) {
            holder.receive(now, answer);
        }
        assert!(holder.grant(now).is_some());
    }
    // Twenty renewals, each repeated once.
    assert!(lessor.requests.len() - before <= 40, "{}", lessor.requests.len() - before);
}
