//! A [`super::Report`] in names and sentences, as `status` and a node's `/status` give it.

mod conditions;
mod differences;
mod document;
mod stages;
mod words;

pub use differences::Difference;
pub use document::{Document, Node};
pub use stages::Stages;
pub use words::Words;
