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
mod dice;
mod disk;
mod draw;
mod faults;
mod history;
mod links;
mod machine;
mod merge;
mod network;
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
mod strike;
mod sweep;
mod uplink;
mod workload;
mod world;
mod writer;

pub use actor::{Actor, Birth, Cast, Scene};
pub use crossings::count_crossings;
pub use cues::Cue;
pub use dice::Dice;
pub use disk::{SimDisk, SimFile};
pub use faults::{Fault, Harm, Target};
pub use history::{Call, is_linearizable};
pub use merge::{Coverage, MergeError, Merged, merge};
pub use network::Weather;
pub use outcome::{Failure, Outcome};
pub use plan::{ClusterPlan, Plan};
pub use reached::{Reach, Reached};
pub use spells::Spell;
pub use sweep::{Sweep, sweep};
pub use workload::{Factory, Workload};
