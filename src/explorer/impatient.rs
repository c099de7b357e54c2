//! A check that ends at the first thing worth showing.

use std::sync::Arc;
use std::time::Instant;

use crate::models::{
    About, Control, Counterexample, Guide, Model, Position, Report, Route, Verdict,
};

/// A flawed model's own check goes on until it has broken all that it should, and only then seeks
/// the shortest path to any of that. This one seeks the path first.
pub struct Impatient(pub Arc<dyn Model>);

impl Impatient {
    fn counterexample(&self, control: &Control) -> Option<Counterexample> {
        let (breaks, start) = (self.about().breaks, self.start());
        let Route::Found(steps) = start.shortest(breaks, control) else { return None };
        let end = steps.iter().try_fold(start, |at, step| Some(at.take(&step.choice.name)?.1))?;
        let mut violations = end.findings().into_iter().filter_map(|it| it.violation);
        let violation = violations.find(|it| breaks.contains(it.property))?;
        Some(Counterexample { violation, steps, shortest: true })
    }
}

impl Model for Impatient {
    fn about(&self) -> &About {
        self.0.about()
    }

    fn guide(&self) -> Guide {
        self.0.guide()
    }

    fn start(&self) -> Arc<dyn Position> {
        self.0.start()
    }

    fn check(&self, control: &Control) -> Report {
        let began = Instant::now();
        let found = self.about().is_flawed().then(|| self.counterexample(control));
        let Some(found) = found.flatten() else { return self.0.check(control) };
        let verdict =
            |it| if it == found.violation.property { Verdict::Violated } else { Verdict::CutOff };
        Report {
            verdict: Verdict::Violated,
            states: control.states(),
            elapsed: began.elapsed(),
            properties: self.about().properties.iter().map(|it| (it, verdict(it))).collect(),
            counterexample: Some(found),
        }
    }
}
