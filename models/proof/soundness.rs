//! A proof from contradictory axioms, or about actions that never happen, would pass too.

use crate::actions::{self, Define};
use crate::formula::{Bool, all};
use crate::guards::Guard;
use crate::solver::{self, Verdict};
use crate::state::State;
use crate::{invariants, needs, vocabulary};

fn sizes(nodes: usize, terms: usize, entries: usize) -> [(&'static str, usize); 6] {
    [
        ("Node", nodes),
        ("Nodes", 3),
        ("Term", terms),
        ("Reign", terms),
        ("Entry", entries),
        ("Outage", 1),
    ]
}

fn axioms() -> Vec<Bool> {
    let counting = [vocabulary::majorities_meet(), vocabulary::some_site_outlives()];
    vocabulary::order_axioms().into_iter().chain(counting).collect()
}

/// One run from the first state takes every action, and each step changes something.
#[test]
fn the_axioms_are_consistent_and_every_action_can_occur() {
    let Some(()) = needs::or_skip(solver::find()) else { return };
    let run = "advance stand advance vote win waive append sync ack commit learn append copy \
               damage restore repair forget testify recall";
    let (mut state, mut facts) = (State::initial(), axioms());
    for (name, _) in actions::ALL {
        assert!(run.split_whitespace().any(|step| step == *name), "the run lacks `{name}`");
    }
    for step in run.split_whitespace() {
        let (_, define) = actions::ALL.iter().find(|(name, _)| *name == step).unwrap();
        let (action, next) = (define(state.clone()), State::any());
        facts.extend(action.conditions(None));
        facts.extend([next.is(&action.next), !next.is(&state)]);
        state = next;
    }
    assert_eq!(solver::can_hold(&sizes(2, 3, 3), &facts), Verdict::Satisfiable);
}

/// Whether the action, without the guard, can take a state that has every invariant to one that
/// has not.
fn can_go_wrong(define: Define, dropped: Guard) -> bool {
    let holds = |state: &State| all(invariants::all(state).into_iter().map(|it| it.holds));
    let state = State::any();
    let action = define(state.clone());
    let safe = invariants::consequences(&state).map(|(_, holds)| holds);
    let step = [holds(&state), all(action.conditions(Some(dropped))), !holds(&action.next)];
    solver::can_hold(&sizes(2, 3, 4), &[&axioms()[..], &safe, &step].concat())
        == Verdict::Satisfiable
}

#[test]
fn the_proof_fails_without_any_one_guard() {
    let Some(()) = needs::or_skip(solver::find()) else { return };
    let mut used = Vec::new();
    for &(name, define) in actions::ALL {
        for (guard, _) in define(State::any()).guards {
            assert!(can_go_wrong(define, guard), "`{name}` does not need `{guard}`");
            used.push(guard);
        }
    }
    for guard in Guard::ALL {
        assert!(used.contains(guard), "no action has `{guard}`: {}", guard.says());
    }
}

/// Four sets cut the nodes into sixteen parts, and any sets are given by the sizes of those.
#[test]
fn majorities_of_near_voters_do_meet() {
    let Some(()) = needs::or_skip(solver::find()) else { return };
    let (some, of, others, of_other) = (1, 2, 4, 8);
    let size = |test: &dyn Fn(u8) -> bool| {
        let parts: Vec<_> =
            (0..16).filter(|&part| test(part)).map(|it| format!("part{it}")).collect();
        format!("(+ {})", parts.join(" "))
    };
    let in_all = |sets: u8| size(&|part| part & sets == sets);
    let is_majority =
        |nodes, voters| format!("(> (* 2 {}) {})", in_all(nodes | voters), in_all(voters));
    let difference = size(&|part| (part & of == 0) != (part & of_other == 0));
    let disjoint_majorities = |most_apart: u8| {
        let parts =
            (0..16).map(|it| format!("(declare-const part{it} Int) (assert (>= part{it} 0))"));
        solver::run(&format!(
            "{} (assert (and {} {} (<= {difference} {most_apart}) (= 0 {}))) (check-sat)",
            parts.collect::<String>(),
            is_majority(some, of),
            is_majority(others, of_other),
            in_all(some | others),
        ))
    };
    assert_eq!(disjoint_majorities(1), Verdict::Contradictory);
    assert_eq!(disjoint_majorities(2), Verdict::Satisfiable);
}
