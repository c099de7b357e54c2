//! The exhaustive models, and the checker itself.
//!
//! For a change to the core, `small::` and `flawed::` take seconds and `large::` is the rest of
//! the quick set.

mod actor;
mod catalogue;
mod command;
mod flawed;
mod invariants;
mod large;
mod layouts;
mod reductions;
mod runner;
mod seeking;
mod small;
mod traces;

use std::sync::Arc;

use diarchy::models::{self, Control, Model, Verdict};

fn model(name: &str, bounds: &[&str]) -> Arc<dyn Model> {
    let bounds: Vec<String> = bounds.iter().map(ToString::to_string).collect();
    models::find(name, &bounds).unwrap()
}

/// Every state is visited, every property holds and every witness is reached.
fn holds(name: &str) {
    let report = model(name, &[]).check(&Control::default());
    if let Some(counterexample) = &report.counterexample {
        let steps: Vec<_> = counterexample.steps.iter().map(|step| step.sentence()).collect();
        panic!("{}\n{}", steps.join("\n"), counterexample.violation);
    }
    assert_eq!(report.verdict, Verdict::Holds, "{:?}", report.properties);
}

/// A test for each of these models, and `NAMES` to list them.
macro_rules! each_holds {
    ($($name:ident)*) => {
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        $(#[test]
        fn $name() {
            crate::holds(&stringify!($name).replace('_', "-"));
        })*
    };
}
use each_holds;
