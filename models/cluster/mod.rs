//! The world around the real core: disks, a network, timers and faults, within a stated scope.
//!
//! It holds no rule of the protocol. It only says what may happen to a node, and carries out the
//! node's effects.

mod bounds;
mod disk;
mod guide;
mod host;
mod liveness;
mod opening;
mod scope;
mod witness;
mod world;

pub use bounds::{Bounds, Budget, Choosing, Watchdog};
pub(super) use host::{Cause, Host, Outcome, Packet, Parcel};
pub(super) use liveness::Stall;
pub(super) use opening::Start;
pub use scope::{Act, Flaw, Scope, ScopeError};
pub(super) use world::{MOST_NODES, World, call_to_endorse};
