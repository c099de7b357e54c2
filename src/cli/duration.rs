//! Durations on the command line read as they do in the cluster file.

pub use diarchy::config::parse_duration as parse;
