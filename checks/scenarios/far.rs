//! A replica whose round trip is longer than a heartbeat, under a steady load.

use std::time::Duration;

use diarchy::protocol::Order;

use crate::story::{MOMENT, SITES, Story, T, THREE, newcomer};

/// As 135 to 280 ms are to the default T.
const ROUND_TRIPS: [Duration; 3] =
    [Duration::from_millis(108), Duration::from_millis(160), Duration::from_millis(224)];

/// Submits a command every moment, until `goal` holds or `limit` has passed.
fn under_load(story: &mut Story, limit: Duration, goal: impl Fn(&Story) -> bool) -> bool {
    let deadline = story.now() + limit;
    while story.now() < deadline {
        story.submit("x");
        if story.comes_to(MOMENT, &goal) {
            return true;
        }
    }
    false
}

#[test]
fn a_far_standby_becomes_a_voter_and_the_loss_of_a_site_is_survived() {
    for round_trip in ROUND_TRIPS {
        let mut story = Story::running(SITES);
        story.crash("c1");
        story.order(Order::Replace(story.id("c1"), newcomer("c2*"))).unwrap();
        story.start_newcomer("c2");
        story.move_away("c2", round_trip);
        assert!(under_load(&mut story, 5 * T, |story| story.voters() == "a1 a2 b1 b2 c2"));
        assert!(story.node("c2").takes_part_in_elections(), "it holds its own admission");
        under_load(&mut story, T, |_| false);

        story.crash("a1 a2");
        story.elect_after(1);
    }
}

#[test]
fn a_far_replica_joins_and_stays() {
    for round_trip in ROUND_TRIPS {
        let mut story = Story::running(THREE);
        story.crash("a3");
        assert!(under_load(&mut story, 2 * T, |story| story.in_sync() == "a1 a2"));
        story.move_away("a3", round_trip);
        story.restart("a3");
        assert!(under_load(&mut story, 5 * T, |story| story.in_sync() == THREE));
        assert!(!under_load(&mut story, 10 * T, |story| story.in_sync() != THREE));
    }
}

#[test]
fn a_replica_that_is_always_more_than_t_behind_stays_out() {
    let mut story = Story::running(THREE);
    story.move_away("a3", T + T / 4);
    assert!(under_load(&mut story, 3 * T, |story| story.in_sync() == "a1 a2"));
    assert!(!under_load(&mut story, 10 * T, |story| story.in_sync() == THREE));
}

#[test]
fn a_replica_that_owed_nothing_when_it_fell_silent_must_still_catch_up() {
    let mut story = Story::running(THREE);
    story.isolate("a3");
    story.wait(3 * T);
    story.settings.limits.batch = 1;
    story.settings.limits.window = 1;
    story.commit("1 2");
    story.submit("3 4 5 6 7 8 9");
    story.slow_flushes("a3", T / 4);
    story.heal();
    story.within(5 * T, |story| story.in_sync() == THREE);
    assert_eq!(story.node("a3").flushed() + 1, story.node("a1").log().last().index);
}

/// The sequencer's wait for the next round never grows, since each term that it wins adds an entry.
#[test]
fn a_round_that_begins_before_the_winner_is_heard_does_not_depose_it() {
    for round_trip in (0..=40).map(|step| T / 4 + T / 80 * step) {
        for delay in (0..8).map(|step| T / 8 * step) {
            let mut story = Story::running(THREE);
            story.crash(THREE);
            story.move_away("a3", round_trip);
            story.restart("a2");
            story.wait(delay);
            story.restart("a3");
            story.within(10 * T, Story::has_sequencer);
            let term = story.node("a2").term().min(story.node("a3").term());
            story.wait(3 * T);
            assert!(story.is_led() && story.term() == term, "{round_trip:?}, {delay:?}");
        }
    }
}
