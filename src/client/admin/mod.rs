//! What operators ask: status, history and orders. Each blocks, on a connection of its own.

mod access;
mod direct;
mod history;
mod order;
mod report;
mod status;
pub mod summary;

pub use report::{Hindrance, Report};

pub(crate) use direct::DirectLinks;
