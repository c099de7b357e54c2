//! The applications that ship with the binary.
