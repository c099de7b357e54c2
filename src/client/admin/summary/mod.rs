//! A [`super::Report`] in names and sentences, as `status` and a node's `/status` give it.

mod change;
mod conditions;
mod differences;
mod document;
mod follower;
mod overview;
mod reasons;
mod stages;
mod words;

pub use change::{Change, Claim};
pub use differences::Difference;
pub use document::{Document, Node};
pub use follower::HistoryFollower;
pub use overview::{Overview, Pace, Watcher};
pub use stages::Stages;
pub use words::Words;
