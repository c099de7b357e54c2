//! Drives stateright, with a guard for each way in which it could mislead.
//!
//! - It calls a search that was cut off "done", and ignores its timeout on one thread. So we stop
//!   it ourselves, and record that we did.
//! - It lets a later discovery overwrite the first. So our goal is discovered only once.
//! - Its `eventually` passes falsely on cycles and joins, and its depth caps skip states. We use
//!   neither: progress is an `always` property, and budgets are part of each model.
//! - It copies a path for every state that reaches a witness. So we collect those as bits.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use stateright::{Checker, HasDiscoveries, Model as _};

use super::Properties;
use super::model::Space;

/// Bounds a search, and lets another thread follow or stop it. Clones control the same search.
#[derive(Clone, Debug)]
pub struct Control {
    threads: usize,
    deadline: Option<Instant>,
    breadth: u64,
    stopped: Arc<AtomicBool>,
    states: Arc<AtomicU64>,
}

impl Control {
    /// The timeout counts from now. A search for a shortest path always takes one thread.
    pub fn new(threads: usize, timeout: Option<Duration>) -> Self {
        Self {
            threads: threads.max(1),
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            breadth: 20_000_000,
            stopped: Arc::default(),
            states: Arc::default(),
        }
    }

    /// Cuts off a search for a shortest path at about this many states, since it keeps a path for
    /// each one that waits. The default of 20 million takes a few GB.
    #[must_use]
    pub fn breadth(self, breadth: u64) -> Self {
        Self { breadth, ..self }
    }

    /// The control of another search, with its own count and timeout. Stopping either stops both.
    #[must_use]
    pub fn branch(&self, timeout: Option<Duration>) -> Self {
        Self {
            breadth: self.breadth,
            stopped: self.stopped.clone(),
            ..Self::new(self.threads, timeout)
        }
    }

    /// Cuts off the running search, and any later one.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// The distinct states that the running or latest search has found.
    pub fn states(&self) -> u64 {
        self.states.load(Relaxed)
    }

    pub(super) fn no_broader_than(&self, breadth: u64) -> Self {
        self.clone().breadth(self.breadth.min(breadth))
    }

    pub(super) fn is_over(&self) -> bool {
        self.stopped.load(Relaxed) || self.deadline.is_some_and(|at| at <= Instant::now())
    }
}

impl Default for Control {
    /// One thread, and no timeout.
    fn default() -> Self {
        Self::new(1, None)
    }
}

/// When a search may end early.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// One state has any of these.
    any: Properties,
    /// Each of these has been in some state.
    all: Properties,
}

impl Goal {
    pub fn any(any: Properties) -> Self {
        let all = Properties::NONE;
        Self { any, all }
    }

    pub fn all(all: Properties) -> Self {
        let any = Properties::NONE;
        Self { any, all }
    }
}

pub(super) struct Search<A> {
    /// What any visited state broke or witnessed.
    pub found: Properties,
    /// Every state was visited.
    pub complete: bool,
    pub states: u64,
    /// The way to the state that met the goal, or else to a violation.
    pub path: Option<Vec<A>>,
}

/// Finds a shortest path to the goal.
pub(super) fn breadth_first<S: Space>(
    space: &Arc<S>,
    from: S::State,
    goal: Goal,
    control: &Control,
) -> Search<S::Action> {
    let guarded = Guarded::new(space, from, goal, control);
    guarded.halt.fetch_or(control.breadth == 0, Relaxed);
    let checker = guarded.checker().finish_when(HasDiscoveries::Any).spawn_bfs();
    supervise(checker, control, control.breadth)
}

/// Needs the least memory for each state.
pub(super) fn depth_first<S: Space>(
    space: &Arc<S>,
    goal: Goal,
    control: &Control,
) -> Search<S::Action> {
    depth_first_from(space, space.start(), goal, control)
}

pub(super) fn depth_first_from<S: Space>(
    space: &Arc<S>,
    from: S::State,
    goal: Goal,
    control: &Control,
) -> Search<S::Action> {
    let builder = Guarded::new(space, from, goal, control).checker();
    let builder = builder.threads(control.threads);
    let checker = builder.finish_when(HasDiscoveries::AnyOf([GOAL, RUNNING].into())).spawn_dfs();
    supervise(checker, control, u64::MAX)
}

fn supervise<S: Space>(
    mut checker: impl Checker<Guarded<S>>,
    control: &Control,
    most_states: u64,
) -> Search<S::Action> {
    let workers = checker.handles();
    let mut pause = Duration::from_micros(100);
    while !workers.iter().all(thread::JoinHandle::is_finished) {
        let states = checker.unique_state_count() as u64;
        control.states.store(states, Relaxed);
        if control.is_over() || states > most_states {
            checker.model().halt.store(true, Relaxed);
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
    for worker in workers {
        // A worker that died left states unvisited, so its panic must not pass for a verdict.
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
    let states = checker.unique_state_count() as u64;
    control.states.store(states, Relaxed);
    checker.model().ended.store(true, Relaxed);
    let mut discoveries = checker.discoveries();
    Search {
        found: Properties(checker.model().found.load(Relaxed)),
        complete: checker.model().is_running(),
        states,
        path: [GOAL, MEANT, OTHER]
            .into_iter()
            .find_map(|name| discoveries.remove(name))
            .map(stateright::Path::into_actions),
    }
}

const GOAL: &str = "the goal is not met";
const MEANT: &str = "nothing that the goal names is broken";
const OTHER: &str = "nothing is broken";
const RUNNING: &str = "the search goes on";

/// A space as a stateright model.
struct Guarded<S: Space> {
    space: Arc<S>,
    from: S::State,
    goal: Goal,
    found: AtomicU64,
    met: AtomicBool,
    broke_meant: AtomicBool,
    broke_other: AtomicBool,
    halt: AtomicBool,
    /// The workers have ended, and stateright asks for actions only to rebuild a path.
    ended: AtomicBool,
}

impl<S: Space> Guarded<S> {
    fn new(space: &Arc<S>, from: S::State, goal: Goal, control: &Control) -> Self {
        Self {
            space: space.clone(),
            from,
            goal,
            found: AtomicU64::new(0),
            ended: AtomicBool::new(false),
            met: AtomicBool::new(false),
            broke_meant: AtomicBool::new(false),
            broke_other: AtomicBool::new(false),
            halt: AtomicBool::new(control.is_over()),
        }
    }

    fn is_running(&self) -> bool {
        !self.halt.load(Relaxed) && !self.met.load(Relaxed)
    }

    fn first_meets_goal(&self, state: &S::State) -> bool {
        if !self.is_running() {
            return false;
        }
        let here = self.space.found(state);
        if Properties(self.found.load(Relaxed)).includes(here) {
            return false;
        }
        let so_far = Properties(self.found.fetch_or(here.0, Relaxed)).union(here);
        let Goal { any, all } = self.goal;
        let meets = !here.intersection(any).is_empty() || !all.is_empty() && so_far.includes(all);
        meets && !self.met.swap(true, Relaxed)
    }

    /// Keeps a way to a violation, in case a goal of several is never met.
    fn first_breaks(&self, state: &S::State, among: Properties, seen: &AtomicBool) -> bool {
        let known = Properties(self.found.load(Relaxed)).intersection(among).invariants();
        !self.goal.all.is_empty()
            && !known.is_empty()
            && !seen.load(Relaxed)
            && !self.space.found(state).intersection(known).is_empty()
            && !seen.swap(true, Relaxed)
    }
}

impl<S: Space> stateright::Model for Guarded<S> {
    type State = S::State;
    type Action = S::Action;

    fn init_states(&self) -> Vec<S::State> {
        vec![self.from.clone()]
    }

    fn actions(&self, state: &S::State, actions: &mut Vec<S::Action>) {
        // A halted search still finishes its block of 1,500 states, so those get no successors.
        if self.ended.load(Relaxed) || self.is_running() && !self.space.is_covered(state) {
            self.space.actions(state, actions);
        }
    }

    fn next_state(&self, state: &S::State, action: S::Action) -> Option<S::State> {
        Some(self.space.next(state, &action))
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        vec![
            stateright::Property::always(GOAL, |it: &Self, state| !it.first_meets_goal(state)),
            stateright::Property::always(MEANT, |it: &Self, state| {
                !it.first_breaks(state, it.goal.all, &it.broke_meant)
            }),
            stateright::Property::always(OTHER, |it: &Self, state| {
                !it.first_breaks(state, Properties(u64::MAX), &it.broke_other)
            }),
            stateright::Property::always(RUNNING, |it: &Self, _| it.is_running()),
        ]
    }
}
