//! Seeded runs of whole nodes on virtual time. `docs/simulation.md` is the guide.
//!
//! A [`Plan`] says all that a run holds: clusters, actors and faults. Running it is deterministic.
//!
//! ```
//! use diarchy::apps::Log;
//! use diarchy::simulation::{Plan, Workload};
//!
//! let workload = Workload::new(|| Log);
//! assert_eq!(Plan::draw(7, &workload).run().failure, None);
//! ```

mod actors;
mod checks;
mod dice;
mod engine;
mod merge;
mod outcome;
mod plan;
mod program;
mod sweep;

pub use dice::Dice;
pub use outcome::{Failure, Outcome};
pub use plan::Plan;
pub use plan::workload::Workload;
pub use sweep::{Sweep, sweep};

#[doc(hidden)]
pub use self::{
    actors::{Actor, Birth, Cast, Identity, Scene, count_crossings},
    checks::history::{Call, is_linearizable},
    checks::keys::{KeyCall, KeyDeed, are_keys_linearizable},
    checks::reached::{Reach, Reached},
    checks::tenures::Tenure,
    engine::{SimDisk, SimFile, Weather, Withholding},
    merge::{Coverage, MergeError, Merged, merge},
    plan::faults::{Fault, Harm, Target},
    plan::traffic::{Traffic, TrafficSet},
    plan::triggers::Trigger,
    plan::workload::Factory,
    plan::{ClusterPlan, Pace, SteadyLoad},
    program::{Finding, Program, Verdict},
};
