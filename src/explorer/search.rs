//! Checks and shortest paths, which run in the background, one at a time.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use serde::Serialize;

use super::Impatient;
use super::story::CheckSummary;
use crate::models::{About, Control, Model, Position, Properties, Route, Sought, Verdict};

/// The oldest search is forgotten beyond this many.
const REMEMBERED: usize = 256;

/// A check settles for a counterexample that may not be the shortest after this many states.
const BREADTH: u64 = 2_000_000;

#[derive(Default)]
pub struct Searches {
    recent: VecDeque<Arc<Search>>,
    started: u64,
}

pub struct Search {
    id: u64,
    /// The model and its changed bounds, if this is a check.
    checks: Option<(String, Vec<String>)>,
    control: Control,
    began: Instant,
    answer: OnceLock<Answer>,
}

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Answer {
    Checked(CheckSummary),
    Found {
        actions: Vec<String>,
        shortest: bool,
    },
    Unreachable,
    CutOff,
    /// The model or the core panicked.
    Failed,
}

#[derive(Serialize)]
pub struct Progress {
    id: u64,
    states: u64,
    seconds: u64,
    /// Absent while it runs.
    answer: Option<Answer>,
}

impl Search {
    pub fn progress(&self) -> Progress {
        let (answer, seconds) = (self.answer.get().cloned(), self.began.elapsed().as_secs());
        Progress { id: self.id, states: self.control.states(), seconds, answer }
    }

    pub fn stop(&self) {
        self.control.stop();
    }

    fn is_worth_keeping(&self) -> bool {
        match self.answer.get() {
            Some(Answer::Checked(check)) => check.is_whole,
            Some(_) => false,
            None => true,
        }
    }
}

impl Searches {
    pub fn get(&self, id: u64) -> Option<&Search> {
        self.recent.iter().find(|search| search.id == id).map(Arc::as_ref)
    }

    pub fn latest_check(&self, about: &About) -> Option<&Search> {
        let wanted = Some((about.name.clone(), about.changed_bounds.clone()));
        self.recent.iter().rfind(|search| search.checks == wanted).map(Arc::as_ref)
    }

    /// How the latest check of this model ended, if one has.
    pub fn verdict(&self, about: &About) -> Option<CheckSummary> {
        match self.latest_check(about)?.answer.get()? {
            Answer::Checked(check) => Some(check.clone()),
            _ => None,
        }
    }

    /// Starts a check, unless one of this model is running or has reached a verdict.
    pub fn check(&mut self, model: Arc<dyn Model>) -> Progress {
        let about = model.about();
        if let Some(known) = self.latest_check(about).filter(|it| it.is_worth_keeping()) {
            return known.progress();
        }
        let checks = Some((about.name.clone(), about.changed_bounds.clone()));
        self.start(checks, move |control| {
            Answer::Checked(CheckSummary::new(
                model.about(),
                &Impatient(model.clone()).check(control),
            ))
        })
    }

    /// `from` is a state of the model `about`.
    pub fn route(
        &mut self,
        about: &About,
        from: Arc<dyn Position>,
        sought: Properties,
    ) -> Progress {
        let holds = self.verdict(about).is_some_and(|check| check.verdict == Verdict::Holds);
        self.start(None, move |control| {
            if holds && sought.invariants() == sought {
                return Answer::Unreachable;
            }
            let Sought { route, is_shortest: shortest } = from.seek(sought, control);
            match route {
                Route::Found(steps) => {
                    let actions = steps.into_iter().map(|it| it.choice.name).collect();
                    Answer::Found { actions, shortest }
                }
                Route::Unreachable => Answer::Unreachable,
                Route::CutOff => Answer::CutOff,
            }
        })
    }

    /// Cuts off the search before it.
    fn start(
        &mut self,
        checks: Option<(String, Vec<String>)>,
        work: impl FnOnce(&Control) -> Answer + Send + 'static,
    ) -> Progress {
        self.stop_latest();
        self.started += 1;
        let search = Arc::new(Search {
            id: self.started,
            checks,
            control: Control::new(thread::available_parallelism().map_or(1, usize::from), None)
                .breadth(BREADTH),
            began: Instant::now(),
            answer: OnceLock::new(),
        });
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(search.clone());
        let progress = search.progress();
        thread::spawn(move || {
            let answer = catch_unwind(AssertUnwindSafe(|| work(&search.control)));
            search.answer.get_or_init(|| answer.unwrap_or(Answer::Failed));
        });
        progress
    }

    fn stop_latest(&self) {
        if let Some(search) = self.recent.back() {
            search.stop();
        }
    }
}

impl Drop for Searches {
    fn drop(&mut self) {
        self.stop_latest();
    }
}
