//! Runs `awkward.py` on a cluster, and sees what that does to the nodes.

use std::fs;

use crate::harness::Cluster;

pub const APP: [&str; 2] = ["--app", "awkward"];

pub fn give_program(cluster: &mut Cluster, name: &'static str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/processes/strain/awkward.py");
    let words = ["--app-timeout", "60s", "--", "python3", script];
    let folder = cluster.host(name).to_str().unwrap().to_owned();
    cluster
        .node_arguments
        .insert(name, words.map(String::from).into_iter().chain([folder]).collect());
}

/// The cluster must have been created with [`APP`].
pub fn started(mut cluster: Cluster) -> Cluster {
    cluster.names().into_iter().for_each(|name| give_program(&mut cluster, name));
    cluster.start_all();
    cluster.await_nodes("in_sync", &cluster.names());
    cluster
}

/// How many elections there have been, and how often a node has been dropped.
pub fn upsets(cluster: &Cluster) -> (usize, usize) {
    let logs = cluster.logs();
    (logs.matches("elected sequencer").count(), logs.matches("was dropped").count())
}

/// A number that Linux keeps of the node's process, such as `VmHWM:` in the file `status`.
pub fn counter(cluster: &Cluster, name: &str, file: &str, label: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{}/{file}", cluster.node(name).child.id()));
    let text = text.unwrap();
    text.split_whitespace().skip_while(|word| *word != label).nth(1).unwrap().parse().unwrap()
}

/// The most memory that any node has held, in MB.
pub fn peak_megabytes(cluster: &Cluster) -> u64 {
    let peaks = cluster.names().into_iter().map(|name| counter(cluster, name, "status", "VmHWM:"));
    peaks.max().unwrap() * 1024 / 1_000_000
}
