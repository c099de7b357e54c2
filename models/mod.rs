//! Exhaustive models over the real core, searched by stateright.
//!
//! [`find`] and [`all`] give a [`Model`], which can be checked, or walked one [`Position`] at a
//! time. [`Judge`] holds the same properties up to a single long run. `docs/checking.md` says what
//! is checked, to what bound, and what is not.

mod catalogue;
mod judge;
mod model;
mod naive;
mod property;
mod run;
mod trace;
mod verdict;
mod view;

pub use catalogue::{ModelError, all, find};
pub use judge::Judge;
pub use model::{Model, Position, Route};
pub use property::{Expectation, Properties, Property, Violation};
pub use run::Control;
pub use trace::{Replay, Trace, TraceError};
pub use verdict::{Counterexample, Report, Verdict};
pub use view::{About, Choice, EntryView, Finding, Lane, Letter, NodeView, Step, StepKind};
