//! What the application has put out, kept for readers long after the log is compacted.

mod block;
mod extent;
mod flush;
mod store;

pub use block::Block;
pub use flush::OutputsFlush;
pub use store::Outputs;
