//! Keeps an argument honest: a step may use only axioms, invariants and earlier steps.

use std::collections::BTreeMap;

use crate::formula::{Bool, Expr, Values, forall};
use crate::solver::{self, Verdict};
use crate::state::State;
use crate::{invariants, needs, vocabulary};

/// Formulas that are known to be true. Only an [`Argument`] makes them.
#[derive(Clone)]
pub struct Known(Vec<Bool>);

/// The expressions of values of any sorts.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::formula::Value::expr($value)),*] };
}

pub(crate) use values;

impl Known {
    /// Only their instances at `values`.
    pub fn at(&self, values: &[Expr]) -> Self {
        Self(self.0.iter().map(|fact| fact.at(values)).collect())
    }
}

/// About one state, in which the invariants hold.
pub struct Argument {
    facts: BTreeMap<&'static str, Bool>,
}

impl Argument {
    /// None if there is no solver.
    pub fn about(state: &State) -> Option<Self> {
        needs::or_skip(solver::find())?;
        let invariants = invariants::all(state).into_iter().map(|it| (it.name, it.holds));
        let axioms = [
            ("majorities-meet", vocabulary::majorities_meet()),
            ("some-site-outlives", vocabulary::some_site_outlives()),
        ];
        Some(Self { facts: invariants.chain(axioms).collect() })
    }

    /// Takes `facts` without proof. Each caller says why it may.
    pub fn admit(&mut self, facts: impl IntoIterator<Item = (&'static str, Bool)>) {
        self.facts.extend(facts);
    }

    /// The facts of these names, with the axioms of order.
    pub fn cite(&self, names: &str) -> Known {
        let named = names.split_whitespace().map(|name| self.facts[name]);
        Known(vocabulary::order_axioms().into_iter().chain(named).collect())
    }

    /// The one step that is left to paper: a finite set that is not empty has a minimal member in
    /// any strict partial order. `set` must be finite. Gives a member that is minimal, if any is.
    pub fn minimal<V: Values>(
        &self,
        set: impl Fn(V) -> Bool,
        (is_less, because): (impl Fn(V, V) -> Bool, Known),
    ) -> (V, Known) {
        let (a, b, c) = (V::any(), V::any(), V::any());
        let is_transitive = (is_less(a, b) & is_less(b, c)).implies(is_less(a, c));
        let is_order = (set(a) & set(b) & set(c)).implies(!is_less(a, a) & is_transitive);
        self.show("the order is a strict partial one", &[because], is_order);
        let least = V::any();
        let is_member = forall(|other| set(other).implies(set(least)));
        (least, Known(vec![is_member, forall(|other| set(other).implies(!is_less(other, least)))]))
    }

    /// # Panics
    /// Unless the solver shows that `goal` follows. "Unknown" is a failure.
    pub fn show(&self, name: &str, from: &[Known], goal: Bool) -> Known {
        let given: Vec<_> = from.iter().flat_map(|known| known.0.iter().copied()).collect();
        let verdict = solver::follows(&given, goal);
        assert!(verdict == Verdict::Contradictory, "`{name}` is not proved: {verdict:?}");
        Known(vec![goal])
    }

    /// Shows `claim` for all values, by showing it `from` some about which nothing is known.
    pub fn show_for_all<V: Values>(
        &self,
        name: &str,
        claim: impl Fn(V) -> Bool,
        from: impl FnOnce(V) -> Vec<Known>,
    ) -> Known {
        let values = V::any();
        self.show(name, &from(values), claim(values));
        Known(vec![forall(claim)])
    }
}
