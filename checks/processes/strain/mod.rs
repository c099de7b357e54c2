//! Applications that are slow, large or broken, and nodes that go on regardless.

mod awkward;
mod failing;
mod large;
mod slow;

use std::fs;
use std::time::Duration;

use diarchy::service::leases::Terms;

use crate::harness::{Cluster, Layout, PATIENCE, THREE};

/// A longer T than the default, so that a busy machine's disk causes no election.
const CALM: Layout = Layout(THREE.0, &["--timeout=1s"]);

fn start(layout: Layout) -> Cluster {
    awkward::started(layout.create_with(&awkward::APP))
}

/// Makes or removes a file that the program looks for, on each of these hosts.
fn set(cluster: &Cluster, names: &[&str], file: &str, is_there: bool) {
    for path in names.iter().map(|name| cluster.host(name).join(file)) {
        if is_there { fs::write(path, "") } else { fs::remove_file(path) }.unwrap();
    }
}

fn those_with(cluster: &Cluster, file: &str) -> Vec<&'static str> {
    cluster.names().into_iter().filter(|name| cluster.host(name).join(file).exists()).collect()
}

/// The outputs of these messages, which are also their replies.
fn counts(counts: std::ops::RangeInclusive<usize>) -> String {
    counts.map(|count| format!("{count}\n")).collect()
}

#[track_caller]
fn assert_grants_a_lease(cluster: &Cluster, name: &str) {
    let terms = Terms { ttl: Duration::from_secs(5), ..Terms::new(name, "one") };
    assert!(cluster.client().contend(terms).unwrap().next_grant(None, PATIENCE).is_some());
}
