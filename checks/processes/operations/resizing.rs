//! The voters shrink to those that live, and grow back.

use super::{FIVE_SHRINKING, THREE};
use crate::harness::{Layout, Traffic, names};

const SHRINKING: &[&str] = &["--timeout=200ms", "--recovery-time=1s"];
const SEVEN: Layout = Layout(
    &[("n1", "a"), ("n2", "a"), ("n3", "a"), ("n4", "a"), ("n5", "a"), ("n6", "a"), ("n7", "a")],
    SHRINKING,
);

#[test]
fn seven_nodes_outlive_five_sequencers_and_are_seven_voters_again() {
    let mut cluster = SEVEN.start();
    let traffic = Traffic::start(&cluster);
    let mut live = cluster.names();
    while live.len() > 2 {
        let victim = cluster.holder("sequencer");
        cluster.kill(&victim);
        live.retain(|&name| name != victim);
        traffic.await_commit();
        if live.len() % 2 == 1 {
            cluster.await_nodes("voters", &live);
            // Nobody is left with an older roster, which it would count by.
            cluster.await_nodes("in_sync", &live);
            traffic.await_commit();
        }
    }
    cluster.start_all();
    cluster.await_nodes("voters", &cluster.names());
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn three_voters_never_shrink_so_any_two_go_on() {
    let mut cluster = Layout(THREE.0, SHRINKING).start();
    let traffic = Traffic::start(&cluster);
    cluster.kill("a3");
    let longer_than_recovery = std::time::Duration::from_secs(2);
    let status = cluster.await_steady(longer_than_recovery, |it| names(&it["in_sync"]).len() == 2);
    assert_eq!(
        (names(&status["voters"]), &status["survivable_failures"]),
        (cluster.names(), &0.into())
    );
    cluster.kill(status["sequencer"].as_str().unwrap());
    cluster.start("a3");
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn the_voters_never_shrink_into_one_site() {
    const NODES: &[(&str, &str)] =
        &[("a1", "a"), ("a2", "a"), ("a3", "a"), ("b1", "b"), ("c1", "c")];
    let mut cluster = Layout(NODES, FIVE_SHRINKING.1).start();
    let traffic = Traffic::start(&cluster);
    cluster.kill("b1");
    traffic.await_commit();
    cluster.kill("c1");
    let is_stopped = |it: &serde_json::Value| it["reason"].to_string().contains("too few sites");
    cluster.await_status("it is short of sites", is_stopped);
    cluster.run_with("submit --timeout 2s", "never\n").exits(1);
    let status = cluster.await_status("it still is", is_stopped);
    assert!(names(&status["voters"]).contains(&"c1"), "{status}");
    cluster.start_all();
    traffic.assert_nothing_lost(&cluster);
}
