//! Real `diarchy` processes on loopback, used as an operator would use them.

mod applications;
mod demo;
mod failover;
mod harness;
mod input;
mod library;
mod loading;
mod node;
mod pipeline;
mod resuming;
mod status;
mod strangers;
mod tailing;
