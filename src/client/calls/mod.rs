//! Single requests that belong to no session and are safe to repeat.
//!
//! To add a kind, say in `subject.rs` how its answer is recognised, then write a method that gives a
//! [`Call`] to [`Caller::ask`], as `once.rs` does. Retries, failover and the timeout come with that.

mod caller;
mod once;
mod reads;
mod state;
mod subject;

pub use caller::Caller;

#[cfg(feature = "simulate")]
pub(crate) use state::Calls;
pub(crate) use state::{Call, Role};
pub(crate) use subject::Subject;
