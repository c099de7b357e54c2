//! The procedures of the runbook, carried out on real nodes.

mod backup;
mod members;
mod resizing;
mod restarts;
mod settings;
mod takeover;

use crate::harness::{Cluster, Layout, eventually};

/// Failures are noticed quickly, and nobody is retired within a test.
pub const QUICK: &[&str] = &["--timeout=200ms"];

pub const THREE: Layout = Layout(crate::harness::THREE.0, QUICK);
pub const FIVE: Layout = Layout(crate::harness::FIVE.0, &["--timeout=200ms", "--standby=c1"]);

/// The same, but a silent voter is retired after a second.
pub const FIVE_SHRINKING: Layout =
    Layout(FIVE.0, &["--timeout=200ms", "--recovery-time=1s", "--standby=c1"]);

/// A line of 16 KiB for each number, to fill files at little cost.
pub fn bulky(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|number| format!("{number:016}").repeat(1024) + "\n").collect()
}

/// Submits `bulky(0..250)`, and waits until these nodes have dropped the start of their logs, so
/// that only a snapshot can catch a peer up. The cluster must have a `retain` of 8 MiB.
#[track_caller]
pub fn submit_past_compaction(cluster: &Cluster, names: &[&str]) {
    let oldest = |name| cluster.files(name, ".log").remove(0);
    let first_segments: Vec<_> = names.iter().map(|name| oldest(name)).collect();
    // One burst may make one snapshot, and a log is compacted only up to the one before.
    cluster.run_with("submit", bulky(0..125)).exits(0);
    let has_snapshot = |name: &&str| !cluster.files(name, ".snap").is_empty();
    eventually("each has a snapshot", || names.iter().all(has_snapshot).then_some(()));
    cluster.run_with("submit", bulky(125..250)).exits(0);
    eventually("each has compacted its log", || {
        first_segments.iter().all(|path| !path.exists()).then_some(())
    });
}

/// A running cluster whose nodes have all been through [`submit_past_compaction`].
#[track_caller]
pub fn start_compacted(layout: Layout) -> Cluster {
    let mut cluster = layout.create();
    cluster.set("retain", 8 << 20);
    cluster.start_all();
    submit_past_compaction(&cluster, &cluster.names());
    cluster
}
