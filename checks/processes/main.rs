//! Real `diarchy` processes on loopback, used as an operator would use them.

mod applications;
mod demo;
mod elect;
mod failover;
mod harness;
mod input;
mod library;
mod loading;
#[path = "../failures/needs.rs"]
mod needs;
mod node;
mod pipeline;
mod resuming;
mod status;
mod strangers;
mod tailing;
