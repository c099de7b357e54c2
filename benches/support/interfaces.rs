//! What the benchmarks of interfaces share. Unlike the rest of `support`, it needs no root.

#![allow(dead_code, reason = "each benchmark needs only a part")]

pub mod http;
pub mod local;
pub mod process;
pub mod report;
pub mod run;
