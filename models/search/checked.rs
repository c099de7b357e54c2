//! A scope as a [`Model`].

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use itertools::Itertools;

use super::forget::{self, Kinds};
use super::intern::Id;
use super::plain::{self, Plain};
use super::reduced::{self, Reduced};
use super::unfold::{shrink, unfold};
use crate::models::cluster::{Host, World};
use crate::models::model::{At, Narrated, Space};
use crate::models::run::{self, Goal, Search};
use crate::models::{
    About, Control, Counterexample, Guide, Model, Position, Properties, Report, Scope, ScopeError,
};
use crate::protocol::Node;

struct Checked {
    about: About,
    scope: Scope,
}

/// All that a complete search reached, for comparing one way of searching with another.
#[derive(Debug)]
pub struct Census {
    pub states: u64,
    /// The properties broken and the witnesses reached.
    pub found: Properties,
    /// Every combination of node states, in the order of the nodes' numbers.
    pub clusters: HashSet<Vec<Arc<Node>>>,
}

impl Scope {
    /// # Errors
    /// If the scope is too large, or names a node badly.
    pub fn model(self) -> Result<Arc<dyn Model>, ScopeError> {
        self.validate()?;
        Ok(self.listed(false, Vec::new()))
    }

    pub(in crate::models) fn listed(
        self,
        quick: bool,
        changed_bounds: Vec<String>,
    ) -> Arc<dyn Model> {
        Arc::new(Checked { about: About { quick, changed_bounds, ..self.about() }, scope: self })
    }

    /// Visits every state, violations or not. Only a small scope fits in memory.
    ///
    /// # Errors
    /// As for [`Self::model`].
    pub fn census(&self) -> Result<Census, ScopeError> {
        self.validate()?;
        let (plain, nodes) = (self.plain(self.about()), self.lanes().count());
        let (search, clusters) = if plain.folds() {
            let reduced = Arc::new(Reduced::new(
                (plain.clone(), plain.start()),
                self.reductions,
                &Kinds::new(),
                &Control::default(),
            ));
            tally(reduced.clone(), move |state: &reduced::State| {
                let sets = reduced.with(|store, _| {
                    let standings = state.nodes[..nodes].iter().map(|&it| &store.standings[it]);
                    standings.map(|it| Vec::clone(&store.folding.sets[it.hosts])).collect_vec()
                });
                sets.into_iter().multi_cartesian_product().collect()
            })
        } else {
            tally(plain.clone(), move |state: &plain::State| vec![state.hosts[..nodes].to_vec()])
        };
        let (tables, mut shared) = (plain.tables(), HashMap::new());
        let mut node = |host: Id<Host>| {
            Arc::clone(
                shared.entry(host).or_insert_with(|| Arc::new(tables.hosts[host].node.clone())),
            )
        };
        let clusters = clusters.into_iter().map(|it| it.into_iter().map(&mut node).collect());
        Ok(Census { states: search.states, found: search.found, clusters: clusters.collect() })
    }

    fn about(&self) -> About {
        About {
            name: self.name.clone(),
            scope: format!("{} Bounds: {}", self.summary, self.bounds),
            changed_bounds: Vec::new(),
            nodes: self.lanes().cloned().collect(),
            properties: Properties::SAFETY.union(self.expects).union(self.breaks),
            breaks: self.breaks,
            quick: false,
        }
    }

    /// Each has tables of its own, so they are freed when a search or a walk ends.
    fn plain(&self, about: About) -> Arc<Plain> {
        let (world, start) = World::open(self.clone());
        Arc::new(Plain::new(about, world, start))
    }
}

impl Model for Checked {
    fn about(&self) -> &About {
        &self.about
    }

    fn guide(&self) -> Guide {
        World::new(self.scope.clone()).guide()
    }

    fn start(&self) -> Arc<dyn Position> {
        Arc::new(At::start(&self.scope.plain(self.about.clone())))
    }

    fn check(&self, control: &Control) -> Report {
        let (began, goal) = (Instant::now(), self.about.goal());
        let plain = self.scope.plain(self.about.clone());
        let search = search(&plain, plain.start(), goal, control);
        let broken = self.about.worth_showing(search.found);
        let counterexample = counterexample(&plain, search.path.as_deref(), broken, control);
        Report::new(&self.about, &search, counterexample, began)
    }
}

/// Uses the scope's reductions, and searches again for as long as `forget` turns out to have
/// dropped a message that matters.
pub(super) fn search(
    plain: &Arc<Plain>,
    from: plain::State,
    goal: Goal,
    control: &Control,
) -> Search<plain::Action> {
    if !plain.folds() {
        return run::depth_first_from(plain, from, goal, control);
    }
    let (reductions, mut kept) = (plain.world.scope.reductions, Kinds::new());
    loop {
        let reduced =
            Arc::new(Reduced::new((plain.clone(), from.clone()), reductions, &kept, control));
        let Search { found, complete, states, path } = run::depth_first(&reduced, goal, control);
        let complete = complete && !reduced.with(|store, _| store.folding.is_partial);
        let heeded = match (complete, reductions.forget) {
            (true, true) => forget::heeded(plain, &kept, control),
            _ => complete.then(Kinds::new),
        };
        match heeded {
            Some(kinds) if !kinds.is_empty() => kept.extend(kinds),
            _ => {
                let path = path.map(|path| unfold(&reduced, &path));
                return Search { found, complete: heeded.is_some(), states, path };
            }
        }
    }
}

/// The shortest path to any of `broken`, or `known` made shorter if that search is cut off.
fn counterexample(
    plain: &Arc<Plain>,
    known: Option<&[plain::Action]>,
    broken: Properties,
    control: &Control,
) -> Option<Counterexample> {
    if broken.is_empty() {
        return None;
    }
    let start = At::start(plain);
    Some(match plain.shortest(&start.state, broken, control) {
        Ok(path) => Counterexample::new(&start, &path, broken, true),
        Err(_) => {
            Counterexample::new(&start, &shrink(plain, &start.state, known?, broken), broken, false)
        }
    })
}

type Cluster = Vec<Id<Host>>;

/// Searches all of `space`, and gathers the clusters that each state stands for.
fn tally<S: Space>(
    space: Arc<S>,
    clusters_of: impl Fn(&S::State) -> Vec<Cluster> + Send + Sync + 'static,
) -> (Search<()>, HashSet<Cluster>) {
    let tally = Arc::new(Tally { space, clusters_of, clusters: Mutex::default() });
    let Search { found, complete, states, .. } =
        run::depth_first(&tally, Goal::any(Properties::NONE), &Control::default());
    let clusters = std::mem::take(&mut *tally.clusters.lock().expect("the search has ended"));
    (Search { found, complete, states, path: None }, clusters)
}

struct Tally<S, F> {
    space: Arc<S>,
    clusters_of: F,
    clusters: Mutex<HashSet<Cluster>>,
}

impl<S: Space, F: Fn(&S::State) -> Vec<Cluster> + Send + Sync + 'static> Space for Tally<S, F> {
    type State = S::State;
    type Action = S::Action;

    fn start(&self) -> S::State {
        self.space.start()
    }

    fn actions(&self, state: &S::State, actions: &mut Vec<S::Action>) {
        self.clusters.lock().expect("one thread searches").extend((self.clusters_of)(state));
        self.space.actions(state, actions);
    }

    fn next(&self, state: &S::State, action: &S::Action) -> S::State {
        self.space.next(state, action)
    }

    fn is_covered(&self, state: &S::State) -> bool {
        self.space.is_covered(state)
    }

    fn found(&self, state: &S::State) -> Properties {
        self.space.found(state)
    }
}
