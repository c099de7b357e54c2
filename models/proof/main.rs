//! A proof that the protocol is safe with any number of nodes, terms, entries and changes of voters.
//!
//! Read `vocabulary`, `state`, `actions` with `guards`, `invariants`, and then `safety`.
//! `docs/proof.md` says what it shows, and how the core is tied to it.

mod actions;
mod argument;
mod formula;
#[path = "../refinement/guards.rs"]
mod guards;
mod induction;
mod invariants;
#[path = "../../checks/processes/needs.rs"]
#[expect(dead_code, reason = "the process tests need more")]
mod needs;
mod safety;
mod solver;
mod soundness;
mod state;
mod vocabulary;
