//! The explorer's search for a path, which must answer where one for the shortest is cut off.

use std::sync::Arc;

use diarchy::models::{self, Control, Position, Properties, Property, Route, Sought};

use crate::model;

/// With no room for the shortest path, so that it is the second search that answers.
fn seek(from: &dyn Position, sought: Properties) -> Sought {
    from.seek(sought, &Control::default().breadth(0))
}

/// Takes the path, and gives its length and its end.
fn reach(from: Arc<dyn Position>, witness: Property) -> Option<(usize, Arc<dyn Position>)> {
    let Route::Found(steps) = seek(&*from, witness.into()).route else { return None };
    let end = steps.iter().try_fold(from, |at, step| Some(at.take(&step.choice.name)?.1))?;
    let is_reached = end.findings().iter().any(|it| it.property == witness && it.is_true);
    is_reached.then_some((steps.len(), end))
}

#[test]
fn every_witness_of_every_quick_model_is_found_by_a_path_that_can_be_read() {
    for model in models::all().iter().filter(|model| model.about().quick) {
        let (name, start) = (&model.about().name, model.start());
        for witness in model.about().properties.iter().filter(|it| it.is_witness()) {
            let steps = reach(start.clone(), witness).map(|(steps, _)| steps);
            assert!(steps.is_some_and(|steps| steps <= 80), "{name}, {witness}: {steps:?}");
        }
    }
}

#[test]
fn a_search_goes_on_from_any_state() {
    let start = model("failover", &[]).start();
    let (_, committed) = reach(start, Property::CommandCommits).unwrap();
    let (_, elected) = reach(committed, Property::SecondTermCommits).unwrap();
    assert_eq!(seek(&*elected, Property::LogCut.into()).route, Route::Unreachable);
}

#[test]
fn a_model_that_holds_has_no_path_to_a_violation_unless_the_search_is_stopped() {
    let start = model("roster-change", &[]).start();
    assert_eq!(seek(&*start, Properties::SAFETY).route, Route::Unreachable);
    let stopped = Control::default();
    stopped.stop();
    assert_eq!(start.seek(Properties::SAFETY, &stopped).route, Route::CutOff);
}

#[test]
fn only_a_path_from_the_first_search_is_called_the_shortest() {
    let (start, sought) = (model("forged-ack", &[]).start(), Property::AllAckBeforeCommit.into());
    assert!(start.seek(sought, &Control::default()).is_shortest);
    let far = seek(&*start, sought);
    assert!(matches!(far.route, Route::Found(_)) && !far.is_shortest);
}
