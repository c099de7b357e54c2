//! The released binary, and clusters that it makes and runs.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Cluster, Finished, Layout, Process, eventually};
use crate::source;

static BINARY: LazyLock<PathBuf> = LazyLock::new(source::binary);

/// A released command, run beside the cluster's folders.
pub fn command(cluster: &Cluster, words: &str) -> Command {
    let mut command = Command::new(&*BINARY);
    command.args(words.split_whitespace()).current_dir(cluster.path(""));
    command
}

#[track_caller]
pub fn run(cluster: &Cluster, words: &str) -> Finished {
    Process::spawn(command(cluster, words)).finish()
}

/// Its files are all as the released `init` writes them. Nothing is started.
pub fn create(layout: Layout) -> Cluster {
    let mut cluster = layout.create();
    let node =
        |(name, site): &(&str, &str)| format!("--node={name}={site}@{}", cluster.address(name));
    let nodes: Vec<_> = layout.0.iter().map(node).collect();
    run(&cluster, &format!("init released {} {}", nodes.join(" "), layout.1.join(" "))).exits(0);
    cluster.adopt("released");
    cluster
}

#[track_caller]
pub fn start_all(cluster: &mut Cluster, arguments: &str) {
    for name in cluster.names() {
        cluster.start_with(name, command(cluster, &format!("node {name} {name} {arguments}")));
    }
    eventually("it can commit", || (run(cluster, "status client").code == Some(0)).then_some(()));
}
