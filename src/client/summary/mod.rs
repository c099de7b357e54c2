//! A [`super::Report`] in names and sentences, as `status` and a node's `/status` give it.

mod document;
mod stages;
mod words;

pub use document::{Document, Node};
pub use stages::Stages;
pub use words::Words;
