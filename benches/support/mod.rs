//! What the benchmarks of whole clusters share. It needs Linux and root.

#![allow(dead_code, unused_imports, reason = "each benchmark needs only a part")]

pub mod client;
pub mod floor;
pub mod network;
pub mod ours;
pub mod process;
pub mod report;
pub mod run;
pub mod servers;
pub mod work;
