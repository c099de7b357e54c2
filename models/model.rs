//! One face for every model, whatever its states are.

use std::hash::Hash;
use std::sync::Arc;

use serde_json::Value;

use super::run::{self, Goal};
use super::{
    About, Choice, Control, Finding, Guide, NodeView, Properties, Property, Report, Step, Violation,
};

/// A model that can be checked, or walked by hand.
pub trait Model: Send + Sync {
    fn about(&self) -> &About;

    /// The first state, from which every step is a single delivery, flush, timer or fault.
    fn start(&self) -> Arc<dyn Position>;

    /// Visits every state, unless a violation or `control` ends the search first.
    fn check(&self, control: &Control) -> Report;

    #[doc(hidden)]
    fn guide(&self) -> Guide {
        Guide::default()
    }
}

/// One state of a model.
pub trait Position: Send + Sync {
    /// All that may happen next and would change something, in a stable order.
    fn choices(&self) -> Vec<Choice>;

    /// Takes the choice of this name, if there is one.
    fn take(&self, name: &str) -> Option<(Step, Arc<dyn Position>)>;

    /// In the order of [`About::nodes`].
    fn nodes(&self) -> Vec<NodeView>;

    /// Each of the model's properties, judged at this very state.
    fn findings(&self) -> Vec<Finding>;

    /// The fewest steps to a state that breaks or witnesses any of `sought`.
    fn shortest(&self, sought: Properties, control: &Control) -> Route;

    /// As [`Self::shortest`] if the goal is near. If not, it takes as long as a check at most, and
    /// gives a path that may be longer.
    #[doc(hidden)]
    fn seek(&self, sought: Properties, control: &Control) -> Sought {
        Sought { route: self.shortest(sought, control), is_shortest: true }
    }

    /// How the model's flaw shows in the choice of this name, if it does.
    #[doc(hidden)]
    fn remark(&self, _choice: &str) -> Option<String> {
        None
    }

    /// What the explorer draws besides the nodes. `assets/picture.js` has the layouts.
    #[doc(hidden)]
    fn picture(&self) -> Option<Value> {
        None
    }
}

pub struct Sought {
    pub route: Route,
    pub is_shortest: bool,
}

/// A search for the shortest path gives way to one for any path after this many states.
const NEAR: u64 = 150_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Found(Vec<Step>),
    /// Every state from here was visited.
    Unreachable,
    CutOff,
}

/// States and steps for stateright to search.
pub(super) trait Space: Send + Sync + 'static {
    type State: Clone + Eq + Hash + Send + Sync + 'static;
    type Action: Clone + PartialEq + Send + Sync + 'static;

    fn start(&self) -> Self::State;

    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>);

    fn next(&self, state: &Self::State, action: &Self::Action) -> Self::State;

    /// Asked once of each state: whether all that can follow it follows one that was not skipped.
    fn is_covered(&self, _: &Self::State) -> bool {
        false
    }

    /// The properties broken and the witnesses reached in this state.
    fn found(&self, state: &Self::State) -> Properties;
}

/// A space whose steps can be put in words.
pub(super) trait Narrated: Space + Sized {
    fn about(&self) -> &About;

    fn guide(&self) -> Guide;

    fn step(&self, state: &Self::State, action: &Self::Action) -> Step;

    fn remark(&self, state: &Self::State, action: &Self::Action) -> Option<String>;

    fn picture(&self, _: &Self::State) -> Option<Value> {
        None
    }

    fn nodes(&self, state: &Self::State) -> Vec<NodeView>;

    /// Asked only about an `always` property that [`Space::found`] gave.
    fn violation(&self, state: &Self::State, property: Property) -> Violation;

    /// The fewest actions that lead to any of `sought`, or else whether the search was complete.
    fn shortest(
        self: &Arc<Self>,
        from: &Self::State,
        sought: Properties,
        control: &Control,
    ) -> Result<Vec<Self::Action>, bool> {
        let search = run::breadth_first(self, from.clone(), Goal::any(sought), control);
        search.path.ok_or(search.complete)
    }

    /// As [`Self::shortest`], but the path may be of any length.
    fn any_path(
        self: &Arc<Self>,
        from: &Self::State,
        sought: Properties,
        control: &Control,
    ) -> Result<Vec<Self::Action>, bool> {
        let search = run::depth_first_from(self, from.clone(), Goal::any(sought), control);
        search.path.ok_or(search.complete)
    }
}

pub(super) struct At<S: Space> {
    pub space: Arc<S>,
    pub state: S::State,
}

impl<S: Narrated> At<S> {
    pub fn start(space: &Arc<S>) -> Self {
        Self { space: space.clone(), state: space.start() }
    }

    /// Sorted by value, so that the order owes nothing to what was explored before.
    fn steps(&self) -> Vec<(Step, S::Action)> {
        let mut actions = Vec::new();
        self.space.actions(&self.state, &mut actions);
        actions.retain(|action| self.space.next(&self.state, action) != self.state);
        let narrate = |action| (self.space.step(&self.state, &action), action);
        let mut steps: Vec<_> = actions.into_iter().map(narrate).collect();
        steps.sort_by_cached_key(|(step, _)| {
            let words = step.delivered.as_ref().map(|letter| letter.words.clone());
            (step.choice.name.clone(), words)
        });
        // A flawed model can hold two messages that differ only in what a name leaves out.
        for same in steps.chunk_by_mut(|a, b| a.0.choice.name == b.0.choice.name) {
            for (number, (step, _)) in (1..).zip(same).skip(1) {
                step.choice.name += &format!(".v{number}");
            }
        }
        steps
    }

    fn after(&self, action: &S::Action) -> Self {
        Self { space: self.space.clone(), state: self.space.next(&self.state, action) }
    }

    fn step_named(&self, name: &str) -> Option<(Step, S::Action)> {
        self.steps().into_iter().find(|(step, _)| step.choice.name == name)
    }

    fn route(&self, found: Result<Vec<S::Action>, bool>) -> Route {
        match found {
            Ok(actions) => Route::Found(self.follow(&actions).0),
            Err(true) => Route::Unreachable,
            Err(false) => Route::CutOff,
        }
    }

    /// Puts enabled actions in words, and gives the state that they lead to.
    pub fn follow(&self, actions: &[S::Action]) -> (Vec<Step>, Self) {
        let mut at = Self { space: self.space.clone(), state: self.state.clone() };
        let mut steps = Vec::new();
        for action in actions {
            let step = at.steps().into_iter().find(|(_, it)| it == action);
            steps.push(step.expect("the action is enabled").0);
            at = at.after(action);
        }
        (steps, at)
    }
}

impl<S: Narrated> Position for At<S> {
    fn choices(&self) -> Vec<Choice> {
        let steps = self.steps().into_iter();
        steps.map(|(step, _)| step.choice).collect()
    }

    fn take(&self, name: &str) -> Option<(Step, Arc<dyn Position>)> {
        let (step, action) = self.step_named(name)?;
        Some((step, Arc::new(self.after(&action))))
    }

    fn nodes(&self) -> Vec<NodeView> {
        self.space.nodes(&self.state)
    }

    fn findings(&self) -> Vec<Finding> {
        let found = self.space.found(&self.state);
        let finding = |property: Property| {
            let is_broken = found.contains(property) && !property.is_witness();
            Finding {
                property,
                expectation: property.expectation(),
                says: property.says(),
                is_true: found.contains(property) == property.is_witness(),
                violation: is_broken.then(|| self.space.violation(&self.state, property)),
            }
        };
        self.space.about().properties.iter().map(finding).collect()
    }

    fn shortest(&self, sought: Properties, control: &Control) -> Route {
        self.route(self.space.shortest(&self.state, sought, control))
    }

    fn seek(&self, sought: Properties, control: &Control) -> Sought {
        match self.shortest(sought, &control.no_broader_than(NEAR)) {
            Route::CutOff => {
                let route = self.route(self.space.any_path(&self.state, sought, control));
                Sought { route, is_shortest: false }
            }
            route => Sought { route, is_shortest: true },
        }
    }

    fn remark(&self, choice: &str) -> Option<String> {
        self.space.remark(&self.state, &self.step_named(choice)?.1)
    }

    fn picture(&self) -> Option<Value> {
        self.space.picture(&self.state)
    }
}
