//! What a node can tell `status` of its network.

use std::time::Duration;

use itertools::Itertools;

use crate::client::Pump;
use crate::service::Condition;
use crate::wire::{Endpoint, MIN_PACKET, Mismatch};

pub(super) fn of_node(now: Duration, pump: &Pump, endpoint: &Endpoint) -> Vec<Condition> {
    let failing = pump.recent_failures(now).map(|(to, error)| {
        let cause = format!("cannot send to {to} ({error})");
        Condition::new("send_failed", cause, "check its host's routes and firewall")
    });
    let narrow = endpoint.narrow_paths();
    let fallen_back = (!narrow.is_empty()).then(|| {
        let cause = format!(
            "has fallen back to packets of {MIN_PACKET} bytes to {}, as larger ones do not arrive",
            narrow.iter().take(8).join(", ")
        );
        Condition::new(
            "packets_too_large",
            cause,
            "lower max_packet or mend the path, and restart it",
        )
    });
    failing.chain(fallen_back).collect()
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
