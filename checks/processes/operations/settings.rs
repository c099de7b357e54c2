//! Settings that the nodes share, changed one node at a time while messages flow.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Cluster, Layout, Traffic};

/// Commits must go on in every mixture of the old settings and the new.
fn roll(cluster: &mut Cluster, traffic: &Traffic, settings: &[(&str, &str)]) {
    settings.iter().for_each(|(key, value)| cluster.set(key, value));
    for name in cluster.names() {
        cluster.stop(name, Signal::TERM).exits(0);
        cluster.start_all();
        traffic.await_commit();
    }
    cluster.await_status("no setting differs", |status| status["differences"] == json!([]));
}

/// The standby is never needed for a quorum, so nothing but the setting brings it in.
#[test]
fn a_higher_min_sites_brings_in_a_standby() {
    const NODES: &[(&str, &str)] =
        &[("a1", "a"), ("a2", "a"), ("a3", "a"), ("a4", "a"), ("b1", "b")];
    let mut cluster = Layout(NODES, &["--min-sites", "1", "--standby", "b1"]).start();
    let traffic = Traffic::start(&cluster);
    cluster.kill("b1");
    cluster.forget("b1");
    cluster.set("min_sites", 2);
    for name in cluster.names() {
        cluster.stop(name, Signal::TERM).exits(0);
        cluster.start(name);
        cluster.await_nodes("in_sync", &cluster.names());
    }
    cluster.send_files("b1");
    cluster.start("b1");
    cluster.await_status("it is in force", |status| status["min_sites"] == 2);
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn every_shared_setting_changes_by_a_rolling_restart() {
    const NODES: &[(&str, &str)] = &[("a1", "a"), ("a2", "a"), ("b1", "b")];
    let mut cluster = Layout(NODES, &["--min-sites", "1", "--standby", "b1"]).start();
    let traffic = Traffic::start(&cluster);
    let is_classic = |status: &Value| status["sequencer"] == status["processor"];
    let settings = [
        ("min_sites", "2"),
        ("classic_layout", "true"),
        ("timeout", "'800ms'"),
        ("recovery_time", "'2m'"),
        ("fault_growth", "2.0"),
        ("resizing", "false"),
    ];
    roll(&mut cluster, &traffic, &settings);
    cluster.await_status("they are in force", |it| it["min_sites"] == 2 && is_classic(it));
    roll(&mut cluster, &traffic, &[("min_sites", "1"), ("classic_layout", "false")]);
    cluster.await_status("they are undone", |it| it["min_sites"] == 1);
    traffic.assert_nothing_lost(&cluster);
}
