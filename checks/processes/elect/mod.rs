//! Controllers under `elect`, and with the library.

mod clocks;
mod controller;
mod forging;
mod renewing;
mod standby;
mod stopping;
mod turmoil;
mod usage;
