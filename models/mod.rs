//! Exhaustive models over the real core, searched by stateright.
//!
//! [`find`] and [`all`] give a [`Model`], which can be checked, or walked one [`Position`] at a
//! time. [`Judge`] holds the same properties up to a single long run. `docs/checking.md` says what
//! is checked, to what bound, and what is not.

mod actor;
mod catalogue;
mod cluster;
#[cfg(feature = "node")]
mod hand_off;
mod judge;
#[cfg(feature = "node")]
mod lease;
mod model;
mod naive;
mod presets;
mod property;
mod recording;
mod run;
mod search;
mod trace;
mod verdict;
mod view;
#[cfg(feature = "node")]
mod whole;
mod words;

pub use actor::{ActorState, NodeActor};
pub use catalogue::{ModelError, all, find, scope};
pub use cluster::{Act, Bounds, Budget, Choosing, Flaw, Scope, ScopeError, Watchdog};
pub use judge::Judge;
pub use model::{Model, Position, Route};
pub use property::{Expectation, Properties, Property, Violation};
pub use recording::{Happening, Moment, Narration, Playback, Recording, Told, TraceFile};
pub use run::Control;
pub use search::{Census, Reductions};
pub use trace::{Replay, Trace, TraceError};
pub use verdict::{Counterexample, Report, Verdict};
pub use view::{About, Choice, EntryView, Finding, Lane, Letter, NodeView, Step, StepKind};
pub use words::Narrator;
