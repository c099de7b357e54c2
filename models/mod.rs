//! Exhaustive models over the real core, searched by stateright.
//!
//! [`find`] and [`all`] give a [`Model`], which can be checked, or walked one [`Position`] at a
//! time. `docs/checking.md` says what is checked, to what bound, and what is not.

mod actor;
mod catalogue;
mod cluster;
mod guide;
#[cfg(feature = "node")]
mod hand_off;
mod invariants;
#[cfg(feature = "node")]
mod lease;
mod model;
mod naive;
mod presets;
mod property;
mod recording;
mod refinement;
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
pub use model::{Model, Position, Route};
pub use presets::LayoutModels;
pub use property::{Expectation, Properties, Property, Violation};
pub use run::Control;
pub use search::Reductions;
pub use trace::{Replay, Trace, TraceError};
pub use verdict::{Counterexample, Report, Verdict};
pub use view::{About, Choice, EntryView, Finding, Lane, Letter, NodeView, Step, StepKind};

#[doc(hidden)]
pub use self::{
    catalogue::start_order,
    guide::Guide,
    invariants::Invariants,
    model::Sought,
    recording::{Happening, Moment, Narration, Playback, Recording, Review, Told, TraceFile},
    refinement::{Misstep, Refinement, guards::Guard},
    search::Census,
    words::Narrator,
};
