//! Clients of a cluster.
//!
//! [`State`] and [`TailState`] make every decision, and take time and network as arguments, so
//! the simulation runs the code that ships.

mod attempts;
mod conversation;
mod event;
mod outbox;
mod pump;
mod routes;
mod state;
mod tail;

pub use conversation::Conversation;
pub use event::{Ended, Event, Handle, NotTaken, Opened, Reply};
pub use pump::Pump;
pub use routes::{Contact, Route, Routes, Stall};
pub use state::State;
pub use tail::{Reading, TailState, TailStep};
