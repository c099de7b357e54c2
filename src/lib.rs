//! A replicated log for clusters that span data centres.
//!
//! [`protocol`] is one pure state machine. The models check it exhaustively, the simulation runs
//! it under faults, and the server runs it over UDP.
//!
//! | to | start at | feature |
//! | --- | --- | --- |
//! | submit, read and hold leases | `client::Client` | `node` |
//! | run your own logic on the log | `service::Application`, `server::Server` | `node` |
//! | create or repair a cluster | `config::create`, `operations::Operator` | `node` |
//! | try your application under faults | `simulation::Workload` | `simulate` |
//! | check a layout of your own | `models::Scope` | `check` |
//! | drive the core yourself | [`protocol::Node`] | none |
//!
//! What these pages show is the public API. Hidden items serve the binary, the tests and the
//! benchmarks, and may change in any release.

extern crate alloc;

pub mod protocol;

#[cfg(feature = "node")]
pub mod apps;
#[cfg(feature = "node")]
pub mod client;
#[cfg(feature = "node")]
pub mod config;
#[cfg(feature = "check")]
#[path = "../models/mod.rs"]
pub mod models;
#[cfg(feature = "node")]
pub mod operations;
#[cfg(feature = "node")]
pub mod server;
#[cfg(feature = "node")]
pub mod service;
#[cfg(feature = "simulate")]
pub mod simulation;

#[cfg(feature = "explore")]
#[doc(hidden)]
pub mod explorer;
#[cfg(feature = "gateway")]
mod gateway;
#[cfg(feature = "gateway")]
#[doc(hidden)]
pub mod json;
#[cfg(any(feature = "node", feature = "http"))]
#[doc(hidden)]
pub mod net;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod process;
#[cfg(feature = "node")]
#[doc(hidden)]
pub mod storage;
#[cfg(feature = "node")]
#[doc(hidden)]
pub mod wire;
#[cfg(feature = "zookeeper")]
#[doc(hidden)]
pub mod zookeeper;
