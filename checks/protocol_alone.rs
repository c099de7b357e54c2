//! Builds the core without `std` and without the rest of the crate, so that a clock, socket, file
//! or thread in it is a compile error.

#![no_std]

extern crate alloc;

#[path = "../src/protocol/mod.rs"]
pub mod protocol;
