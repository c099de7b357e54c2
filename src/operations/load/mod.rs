//! Commits made-up messages, and measures throughput and latency.

mod fleet;
mod run;

pub use run::{Figures, Run};
