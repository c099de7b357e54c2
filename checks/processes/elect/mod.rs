//! Controllers under `elect`, and with the library.

mod clocks;
mod controller;
mod renewing;
mod standby;
mod stopping;
mod turmoil;
mod usage;
