//! What a check found: it holds, it is violated, or it was cut off.

use std::fmt;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::model::{At, Narrated};
use super::run::{Goal, Search};
use super::{About, Properties, Property, Step, Violation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Every state was visited, or a witness was reached.
    Holds,
    /// The search ended early, so nothing is known.
    CutOff,
    /// A state breaks it, or no state reaches a witness.
    Violated,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Holds => "holds",
            Self::CutOff => "cut off",
            Self::Violated => "violated",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    pub verdict: Verdict,
    /// How many distinct states were found.
    pub states: u64,
    pub elapsed: Duration,
    pub properties: Vec<(Property, Verdict)>,
    /// Present if an `always` property is violated.
    pub counterexample: Option<Counterexample>,
}

#[derive(Clone, Debug)]
pub struct Counterexample {
    pub violation: Violation,
    pub steps: Vec<Step>,
    /// False only if the search for a shorter one was cut off.
    pub shortest: bool,
}

impl Report {
    pub(super) fn new<A>(
        about: &About,
        search: &Search<A>,
        counterexample: Option<Counterexample>,
        began: Instant,
    ) -> Self {
        let verdict = |property: Property| {
            let is_found = search.found.contains(property);
            if !is_found && !search.complete {
                Verdict::CutOff
            } else if is_found == property.is_witness() {
                Verdict::Holds
            } else {
                Verdict::Violated
            }
        };
        let properties = about.properties.iter().map(|it| (it, verdict(it)));
        let properties: Vec<_> = properties.collect();
        let best = if search.complete { Verdict::Holds } else { Verdict::CutOff };
        Self {
            verdict: properties.iter().fold(best, |worst, it| worst.max(it.1)),
            states: search.states,
            elapsed: began.elapsed(),
            properties,
            counterexample,
        }
    }

    /// The properties with this verdict.
    pub fn those(&self, verdict: Verdict) -> Properties {
        let those = self.properties.iter().filter(|it| it.1 == verdict);
        those.map(|it| it.0).collect()
    }

    /// stateright tells states apart by 64 bits of hash. This is the chance that two shared them,
    /// so that one was skipped.
    pub fn collision_chance(&self) -> f64 {
        (self.states as f64).powi(2) / 2_f64.powi(65)
    }
}

impl Counterexample {
    /// `actions` must lead from `start` to a state that breaks one of `broken`.
    pub(super) fn new<S: Narrated>(
        start: &At<S>,
        actions: &[S::Action],
        broken: Properties,
        shortest: bool,
    ) -> Self {
        let (steps, end) = start.follow(actions);
        let property = end.space.found(&end.state).intersection(broken).iter().next();
        let property = property.expect("the path ends in a violation");
        Self { violation: end.space.violation(&end.state, property), steps, shortest }
    }
}

impl About {
    /// A flawed model runs until it has broken all that it should; any other, until its first
    /// violation.
    pub(super) fn goal(&self) -> Goal {
        if self.is_flawed() {
            Goal::all(self.breaks)
        } else {
            Goal::any(self.properties.invariants())
        }
    }

    /// The violations among `found` that a counterexample should show.
    pub(super) fn worth_showing(&self, found: Properties) -> Properties {
        let meant = found.intersection(self.breaks);
        if meant.is_empty() { found.intersection(self.properties.invariants()) } else { meant }
    }
}
