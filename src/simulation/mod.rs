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

mod actor;
mod agenda;
mod audit;
mod controller;
mod crossings;
mod cues;
mod data_loss;
mod datagrams;
mod dice;
mod disk;
mod draw;
mod episodes;
mod faults;
mod history;
mod lanes;
mod links;
mod load;
mod machine;
mod merge;
mod network;
mod novelty;
mod outcome;
mod performer;
mod pipeline;
mod plan;
mod port;
mod reached;
mod reader;
mod recovery;
mod referee;
mod relaying;
mod shrink;
mod spells;
mod steering;
mod strike;
mod sweep;
mod traffic;
mod uplink;
mod withholding;
mod workload;
mod world;
mod writer;

pub use dice::Dice;
pub use outcome::{Failure, Outcome};
pub use plan::Plan;
pub use sweep::{Sweep, sweep};
pub use workload::Workload;

#[doc(hidden)]
pub use self::{
    actor::{Actor, Birth, Cast, Scene},
    crossings::count_crossings,
    cues::Cue,
    disk::{SimDisk, SimFile},
    faults::{Fault, Harm, Target},
    history::{Call, is_linearizable},
    load::SteadyLoad,
    merge::{Coverage, MergeError, Merged, merge},
    network::Weather,
    plan::ClusterPlan,
    reached::{Reach, Reached},
    spells::Spell,
    traffic::{Traffic, TrafficSet},
    withholding::Withholding,
    workload::Factory,
};
