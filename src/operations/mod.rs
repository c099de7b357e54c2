//! What an operator does to a cluster. `docs/runbook.md` has the procedures.
//!
//! Each operation can be run again after any interruption, and none deletes or overwrites data.

mod access;
mod backup;
mod backup_file;
mod error;
mod keys;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod load;
mod members;
mod operator;
mod restore;
mod skip;
mod snapshot;
mod switchover;
mod takeover;

pub use backup::Backup;
pub use error::Error;
pub use keys::retire_key;
pub use members::Admission;
pub use operator::Operator;
pub use restore::Successor;
pub use snapshot::Snapshotted;
pub use takeover::{Plan, Takeover};
