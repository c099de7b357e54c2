//! Real `diarchy` processes on loopback, used as an operator would use them.

mod access;
mod applications;
mod containers;
mod demo;
mod elect;
mod failover;
#[cfg(target_os = "linux")]
mod failures;
mod futures;
mod harness;
mod input;
mod installing;
mod library;
mod loading;
mod monitoring;
mod needs;
mod node;
mod operations;
mod pipeline;
mod privacy;
mod reads;
mod record;
mod replays;
mod replies;
mod resuming;
mod simulating;
mod status;
mod strain;
mod strangers;
mod tailing;
mod timers;
mod topics;
#[cfg(feature = "zookeeper")]
mod zookeeper;
