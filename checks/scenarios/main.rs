//! The protocol's worked examples: whole clusters of the real core, on virtual time.

mod catching_up;
mod doubt;
mod election;
mod failover;
mod far;
mod flow;
mod handover;
mod in_sync;
mod leftovers;
mod lost_commits;
mod lost_disks;
mod lost_sites;
mod malformed;
mod membership;
mod partitions;
mod pre_election;
mod random_faults;
mod reads;
mod relayed;
mod repair;
mod replication;
mod resizing;
mod snapshots;
mod story;
mod thin_links;
