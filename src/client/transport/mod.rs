//! Carries conversations to the nodes, on the caller's thread or on one of their own.

mod access;
mod agenda;
mod clock;
mod connection;
mod conversation;
mod engine;
mod links;
mod probe;
mod pump;
mod reactor;
mod routes;
mod send_failures;
mod timers;

pub use access::Access;
pub use clock::boot_time;
pub use conversation::Conversation;
pub use links::Links;
pub use probe::Silence;
pub use pump::{NETWORK_LOG, Pump};
pub use routes::{Contact, Route, Routes, Stall};

pub(crate) use agenda::Agenda;
pub(super) use clock::after;
pub(super) use connection::Connection;
pub(super) use conversation::{HasRoom, Outgoing};
pub(crate) use engine::Task;
pub(super) use engine::{Completion, Engine};
pub(super) use probe::Probe;
pub(super) use reactor::Sharing;
pub(super) use timers::Timer;
