//! Runs of messages that commit once each and in order.

mod attempts;
mod dispatcher;
mod event;
mod outbox;
mod session;
mod state;

pub use event::{Ended, Event, Handle, NotTaken, Opened, Reply};
pub use session::{Session, Ticket};
pub use state::SessionState;

pub(super) use dispatcher::Dispatcher;
