//! Runs a plan: virtual time, hosts, disks, the network, and the faults done to them.

pub(super) mod actor_runner;
pub(super) mod agenda;
pub(super) mod data_loss;
pub(super) mod datagrams;
pub(super) mod disk;
pub(super) mod inject;
pub(super) mod lanes;
pub(super) mod links;
pub(super) mod load;
pub(super) mod machine;
pub(super) mod network;
pub(super) mod novelty;
pub(super) mod port;
pub(super) mod relaying;
pub(super) mod steering;
pub(super) mod uplink;
pub(super) mod withholding;
pub(super) mod world;
