//! Saved counterexamples.

use diarchy::models::{self, Trace, TraceError};

use crate::model;

/// Version 1, as first released. Every later release must replay it.
const SAVED: &str = r#"{
  "format": "diarchy-trace",
  "version": 1,
  "model": "forged-ack",
  "bounds": [
    "crashes=1"
  ],
  "actions": [
    "a1.propose",
    "a1.flush",
    "c1.crash",
    "b1.ack-1-2.c1",
    "b1.sync-1-1_1-n1-c1.a1",
    "b1.flush",
    "b1.ack-1-2.a1"
  ]
}
"#;

#[test]
fn a_saved_trace_replays_and_is_written_back_the_same() {
    let trace = Trace::from_json(SAVED.as_bytes()).unwrap();
    let model = models::find(&trace.model, &trace.bounds).unwrap();
    let replay = trace.replay(&*model).unwrap();
    let broken = replay.positions[7].findings().into_iter().filter_map(|it| it.violation);
    assert_eq!(broken.map(|it| it.blame).collect::<Vec<_>>(), [["b1", "c1"]]);
    assert!(replay.steps[0].sent.contains(replay.steps[4].delivered.as_ref().unwrap()));
    assert_eq!(Trace::new(model.about(), &replay.steps).to_json(), SAVED);
}

#[test]
fn an_editors_line_ends_and_byte_order_mark_change_nothing() {
    let edited = format!("\u{feff}{}", SAVED.replace('\n', "\r\n"));
    let read = |text: &str| Trace::from_json(text.as_bytes()).unwrap();
    assert_eq!(read(&edited), read(SAVED));
}

#[test]
fn the_first_step_that_no_longer_applies_is_named() {
    let trace = Trace::from_json(SAVED.as_bytes()).unwrap();
    let error = trace.replay(&*model("forged-ack", &[])).err().unwrap();
    assert!(error.to_string().starts_with("step 3, `c1.crash`, no longer applies"), "{error}");
}

#[test]
fn anything_else_is_refused() {
    let error = |text: &str| Trace::from_json(text.as_bytes()).unwrap_err();
    for end in 0..SAVED.trim_end().len() {
        assert!(matches!(error(&SAVED[..end]), TraceError::Damaged(_)));
    }
    assert!(matches!(error(&SAVED.replace("diarchy-trace", "other")), TraceError::Damaged(_)));
    assert!(matches!(error(r#"{"format":"diarchy-trace","version":2}"#), TraceError::Version(2)));
    assert!(error(&" ".repeat(Trace::MAX_BYTES + 1)).to_string().contains("longer than"));
}

#[test]
fn every_models_choices_have_distinct_names_fit_for_a_url_and_can_be_taken() {
    for model in models::all() {
        let mut at = model.start();
        for step in 0..40 {
            let choices = at.choices();
            assert!(choices.is_sorted_by(|a, b| a.name != b.name));
            let is_fit = |it: char| it.is_ascii_alphanumeric() || ".-_".contains(it);
            assert!(choices.iter().all(|it| it.name.chars().all(is_fit)), "{choices:?}");
            let lanes = model.about().nodes.iter().map(|lane| lane.name.clone());
            assert!(at.nodes().into_iter().map(|node| node.name).eq(lanes));
            let Some(choice) = choices.iter().cycle().nth(7 * step) else { break };
            at = at.take(&choice.name).unwrap().1;
        }
    }
}
