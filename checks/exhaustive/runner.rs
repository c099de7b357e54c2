//! The guards around stateright: a search that did not finish is never a pass.

use std::thread;
use std::time::Duration;

use diarchy::models::{self, Control, Property, Route, Scope, Trace, Verdict};

use crate::model;

/// No machine finishes this.
const ENDLESS: [&str; 3] = ["terms=200", "entries=200", "overlap=any"];

#[test]
fn a_timeout_cuts_off_one_thread_or_several() {
    for (name, threads) in [("failover", 1), ("failover", 2), ("bursts", 1), ("five-nodes", 2)] {
        let control = Control::new(threads, Some(Duration::from_millis(100)));
        let report = model(name, &ENDLESS).check(&control);
        assert_eq!(report.verdict, Verdict::CutOff);
        assert_eq!(report.those(Verdict::Holds).invariants(), <_>::default());
        assert_eq!(report.those(Verdict::Violated), <_>::default(), "nor is a witness missed");
    }
}

#[test]
fn another_thread_sees_progress_and_stops_the_search() {
    let control = Control::default();
    let report = thread::scope(|scope| {
        let search = scope.spawn(|| model("bursts", &ENDLESS).check(&control));
        while control.states() < 100 && !search.is_finished() {
            thread::sleep(Duration::from_millis(1));
        }
        control.stop();
        search.join().unwrap()
    });
    assert_eq!(report.verdict, Verdict::CutOff);
    assert!(report.states >= 100);
}

#[test]
fn a_witness_that_no_state_reaches_fails_the_model() {
    let report = model("roster-change", &["rosters=0"]).check(&Control::default());
    assert_eq!(report.verdict, Verdict::Violated);
    assert_eq!(report.those(Verdict::Violated), Property::RosterShrinks.into());
    assert!(report.counterexample.is_none());
}

#[test]
fn what_the_opening_reached_is_no_witness() {
    let scope =
        Scope { flaw: None, breaks: <_>::default(), ..models::scope("forged-ack").unwrap() };
    let scope = Scope { expects: Property::SequencerElected.into(), ..scope };
    assert_eq!(scope.model().unwrap().check(&Control::default()).verdict, Verdict::Violated);
}

#[test]
fn a_violation_ends_a_model_that_should_hold_and_leaves_the_rest_unknown() {
    let scope = Scope { breaks: <_>::default(), ..models::scope("lying-disk").unwrap() };
    let report = scope.model().unwrap().check(&Control::default());
    assert_eq!(report.verdict, Verdict::Violated);
    assert_eq!(report.those(Verdict::Holds), <_>::default());
    assert!(report.counterexample.unwrap().shortest);
}

#[test]
fn the_number_of_states_does_not_depend_on_the_threads() {
    let model = model("bursts", &["crashes=0"]);
    let states = [1, 3].map(|threads| model.check(&Control::new(threads, None)).states);
    assert!(states[0] > 1500, "stateright shares work only after 1,500 states: {states:?}");
    assert_eq!(states[0], states[1]);
}

#[test]
fn a_route_is_found_unreachable_or_cut_off() {
    let start = model("forged-ack", &[]).start();
    let route = |property: Property, control| start.shortest(property.into(), &control);
    assert!(matches!(route(Property::CommandCommits, Control::default()), Route::Found(_)));
    assert_eq!(route(Property::SingleLeader, Control::default()), Route::Unreachable);
    assert_eq!(route(Property::CommandCommits, Control::default().breadth(0)), Route::CutOff);
}

#[test]
fn a_counterexample_that_cannot_be_proved_shortest_is_still_real_and_says_so() {
    for name in ["lying-disk", "forgotten-term", "wrong-site", "lost-timer"] {
        let model = model(name, &[]);
        let found = model.check(&Control::default().breadth(0)).counterexample.unwrap();
        assert!(!found.shortest);
        let replay = Trace::new(model.about(), &found.steps).replay(&*model).unwrap();
        let findings = replay.positions.last().unwrap().findings();
        assert!(findings.iter().any(|it| it.violation.as_ref() == Some(&found.violation)));
        assert!(found.steps.len() < 20, "{name}: {}", found.steps.len());
    }
}

#[test]
fn a_flawed_model_that_breaks_only_some_of_what_it_should_still_shows_how() {
    let breaks = [Property::AllAckBeforeCommit, Property::SingleLeader].into_iter().collect();
    let scope = Scope { breaks, ..models::scope("forged-ack").unwrap() };
    let report = scope.model().unwrap().check(&Control::default().breadth(0));
    let sentence = report.counterexample.unwrap().violation.sentence;
    assert!(sentence.contains("has never had on disk"), "{sentence}");
}
