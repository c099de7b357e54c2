//! The applications that ship with the binary, written on the public trait alone.

mod book;
mod child;
mod log;
mod market;
mod matching;
mod pipe;
mod risk;
mod row;
mod symbols;

pub use child::Child;
pub use log::Log;
pub use matching::Matching;
pub use risk::Risk;

use crate::service::Application;

/// The names that [`built_in`] knows.
pub const BUILT_IN: [&str; 3] = ["log", "risk", "matching"];

/// The application that a cluster file means by `name`, in its initial state.
pub fn built_in(name: &str) -> Option<Box<dyn Application>> {
    Some(match name {
        "log" => Box::new(Log),
        "risk" => Box::new(Risk::default()),
        "matching" => Box::new(Matching::default()),
        _ => return None,
    })
}
