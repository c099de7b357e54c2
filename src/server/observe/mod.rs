//! What the node notes for people: logs, metrics, the reasons in `history`, and records.

pub mod logging;
mod metering;
pub mod record;
mod roster_reasons;

pub use metering::Metering;
pub use roster_reasons::RosterReasons;
