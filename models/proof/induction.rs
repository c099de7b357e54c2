//! The invariants hold at first, and every action keeps them.

use crate::argument::Argument;
use crate::state::State;
use crate::{actions, formula, invariants};

#[test]
fn the_invariants_hold_at_first() {
    let Some(argument) = Argument::about(&State::any()) else { return };
    for invariant in invariants::all(&State::initial()) {
        argument.show(invariant.name, &[argument.cite("")], invariant.holds);
    }
}

#[test]
fn every_action_keeps_the_invariants() {
    let state = State::any();
    let Some(mut argument) = Argument::about(&state) else { return };
    // `safety.rs` shows these from the invariants alone.
    argument.admit(invariants::consequences(&state));
    for (name, define) in actions::ALL {
        let action = define(state.clone());
        for invariant in invariants::all(&action.next) {
            let before = argument.cite(&format!("{} {}", invariant.name, invariant.leans_on));
            let step = formula::all(action.conditions(None));
            argument.show(
                &format!("{name} keeps {}", invariant.name),
                &[before],
                step.implies(invariant.holds),
            );
        }
    }
}
