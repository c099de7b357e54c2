//! Runs a plan: virtual time, hosts, disks, the network, and the faults done to them.

mod actor_runner;
mod agenda;
mod application;
mod data_loss;
mod datagrams;
mod disk;
mod inject;
mod links;
mod load;
mod machine;
mod network;
mod novelty;
mod port;
mod recovery;
mod relaying;
mod steering;
mod threads;
mod uplink;
mod withholding;
mod world;

pub(super) use agenda::OwnClock;
pub use disk::{SimDisk, SimFile};
pub use network::Weather;
pub use withholding::Withholding;
pub(super) use world::run;
