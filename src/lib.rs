//! A replicated log for clusters that span data centres.
//!
//! [`protocol`] is one pure state machine. The models check it exhaustively, the simulation runs
//! it under faults, and the server runs it over UDP.

extern crate alloc;

pub mod protocol;

#[cfg(feature = "check")]
#[path = "../models/mod.rs"]
pub mod models;

#[cfg(feature = "node")]
pub mod apps;
#[cfg(feature = "node")]
pub mod client;
#[cfg(feature = "node")]
pub mod config;
#[cfg(feature = "gateway")]
pub mod gateway;
#[cfg(any(feature = "node", feature = "http"))]
pub mod net;
#[cfg(feature = "node")]
pub mod operations;
#[cfg(feature = "node")]
pub mod server;
#[cfg(feature = "node")]
pub mod service;
#[cfg(feature = "node")]
pub mod storage;
#[cfg(feature = "node")]
pub mod wire;

#[cfg(feature = "zookeeper")]
pub mod zookeeper;

#[cfg(feature = "simulate")]
pub mod simulation;

#[cfg(feature = "explore")]
pub mod explorer;
