//! A bounded record of the core's inputs, from which `diarchy replay` takes a real run again.
//!
//! Each file begins with the whole state of the core, so any of them can be replayed alone.

mod files;
mod format;
mod recorder;

pub use format::{Head, RecordError, RecordFile, Turn, fingerprint, record_files};
pub(in crate::server) use recorder::Recorder;
