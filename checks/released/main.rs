//! What the released build stored opens in this one, and its clusters upgrade under load.
//!
//! It builds that release from git's history, so it runs only when named:
//! `cargo test --release --test released`. `DIARCHY_RELEASED` may name a binary that is built.

mod access;
#[allow(dead_code, unused_imports)]
#[path = "../processes/harness/mod.rs"]
mod harness;
mod release;
mod service;
mod source;
mod stored;
mod topics;
mod upgrade;
