//! What the application has put out, kept for readers long after the log is compacted.

mod appender;
mod block;
mod checksums;
mod extent;
mod flush;
mod rebuild;
mod store;
mod surviving;

pub use block::Block;
pub use checksums::ChecksumFiles;
pub use flush::OutputsFlush;
pub use rebuild::Rebuild;
pub use store::Outputs;
pub use surviving::surviving_outputs;
