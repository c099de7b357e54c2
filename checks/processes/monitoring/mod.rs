//! HTTP on each node, `history`, and the logs.

mod history;
mod leases;
mod messages;
mod probes;
mod refusals;
mod settings;
mod watching;
pub mod web;
