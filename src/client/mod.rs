//! Talks to a cluster.

mod pump;

pub use pump::Pump;
