//! All that the cluster needs is at hand, but damaged, far away or behind a cut.

use std::time::Duration;

use super::disks::damage;
use crate::harness::{Cluster, FIVE, Layout, Traffic, names, numbered};
use crate::operations::THREE;

/// Each line is a write of its own, so that damage to the first lies in the middle of the log.
fn submit_one_by_one(cluster: &Cluster) {
    for line in ["first\n", "second\n", "third\n"] {
        cluster.run_with("submit", line).exits(0);
    }
    cluster.assert_outputs("first\nsecond\nthird\n");
}

fn assert_repaired(cluster: &mut Cluster, name: &str) {
    damage(cluster, name, ".log", "first");
    cluster.start(name);
    cluster.run_with("submit --timeout 2m", "fourth\n").exits(0);
    cluster.assert_outputs("first\nsecond\nthird\nfourth\n");
}

#[test]
fn the_only_node_of_a_site_repairs_its_log_with_no_sequencer() {
    let nodes = &[("a1", "a"), ("a2", "a"), ("b1", "b")];
    let mut cluster = Layout(nodes, &["--timeout=200ms", "--min-sites=2"]).start();
    submit_one_by_one(&cluster);
    cluster.kill("b1");
    cluster.await_status("there is no sequencer", |status| status["sequencer"].is_null());
    assert_repaired(&mut cluster, "b1");
}

#[test]
fn a_damaged_log_is_repaired_from_the_one_other_survivor() {
    let mut cluster = Layout(THREE.0, &["--timeout=2s"]).start();
    cluster.await_nodes("in_sync", &cluster.names());
    let (sequencer, follower) = (cluster.holder("sequencer"), super::follower(&cluster));
    submit_one_by_one(&cluster);
    cluster.kill(&follower);
    cluster.kill(&sequencer);
    assert_repaired(&mut cluster, &follower);
}

#[test]
fn a_far_standby_comes_to_vote_under_load_and_the_loss_of_a_site_is_survived() {
    let mut cluster = Layout(FIVE.0, &["--standby=c1"]).start_relayed();
    let (traffic, listening) = (Traffic::start(&cluster), cluster.address("c1"));
    cluster.kill("c1");
    cluster.operate_until_done("member replace init c1");
    cluster.deploy("c1", listening);
    cluster.edit_file("c1", &cluster.relay().front(listening).to_string(), &listening.to_string());
    cluster.relay().delay(listening, Duration::from_millis(100));
    cluster.start("c1");
    cluster.await_nodes("voters", &cluster.names());

    cluster.kill("a1");
    cluster.kill("a2");
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_far_replica_joins_in_sync_under_load() {
    let mut cluster = Layout(THREE.0, &[]).start_relayed();
    let traffic = Traffic::start(&cluster);
    cluster.kill("a3");
    cluster.await_nodes("in_sync", &["a1", "a2"]);
    cluster.relay().delay(cluster.address("a3"), Duration::from_millis(140));
    cluster.start("a3");
    cluster.await_nodes("in_sync", &cluster.names());
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_preferred_node_that_reaches_only_the_sequencer_is_not_handed_the_role() {
    let nodes = &[("a1", "a"), ("b1", "b"), ("b2", "b"), ("c1", "c"), ("c2", "c")];
    let mut cluster = Layout(nodes, &["--timeout=1s", "--recovery-time=2s"]).start_relayed();
    cluster.kill("a1");
    cluster.run_with("submit --timeout 2m", numbered(0..1)).exits(0);
    let sequencer = cluster.holder("sequencer");
    for other in cluster.names().into_iter().filter(|&name| name != sequencer) {
        cluster.relay().cut(cluster.address("a1"), cluster.address(other));
    }
    cluster.start("a1");
    cluster.await_steady(Duration::from_secs(4), |it| names(&it["in_sync"]).contains(&"a1"));

    cluster.relay().heal();
    cluster.await_status("a1 leads", |status| status["sequencer"] == "a1");
    cluster.assert_outputs(numbered(0..1));
}
