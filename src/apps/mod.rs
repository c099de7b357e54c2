//! The applications that ship with the binary, written on the public trait alone.

mod log;

pub use log::Log;
