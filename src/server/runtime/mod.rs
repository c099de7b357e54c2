//! The real clock, socket, threads and signals around a driver.

mod event_loop;
mod fence;
mod host;
mod host_clock;
mod idling;
mod network_conditions;
mod outlets;
mod standby;
mod stopper;
mod threads;

pub use event_loop::Server;
pub use stopper::{Stopper, unblock_signal};
