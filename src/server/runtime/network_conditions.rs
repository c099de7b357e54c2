//! What a node can tell `status` of its network.

use std::time::Duration;

use crate::client::Pump;
use crate::service::Condition;
use crate::wire::Mismatch;

pub(super) fn of_node(now: Duration, pump: &Pump) -> Vec<Condition> {
    let failing = pump.recent_failures(now).map(|(to, error)| {
        let cause = format!("cannot send to {to} ({error})");
        Condition::new("send_failed", cause, "check its host's routes and firewall")
    });
    failing.collect()
}

pub(super) fn of_unresolved_peer(error: &str) -> Condition {
    Condition::new(
        "unresolved",
        format!("has a name that does not resolve ({error})"),
        "check its address in cluster.toml, and the name service",
    )
}

pub(super) fn of_mismatched_peer(mismatch: Mismatch) -> Condition {
    let (kind, cause, remedy) = match mismatch {
        Mismatch::Key => ("wrong_key", "calls with another key", "give both the same node.key"),
        Mismatch::Cluster => (
            "other_cluster",
            "has a node of another cluster at its address",
            "give that host this cluster's files and {name}'s data folder",
        ),
        Mismatch::Version => {
            ("other_version", "speaks another wire format", "run releases that are compatible")
        }
        Mismatch::Number => (
            "misdirected",
            "calls this address for another member",
            "give every node the current cluster.toml",
        ),
    };
    Condition::new(kind, cause, remedy)
}
