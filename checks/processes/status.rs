//! `status` says whether the cluster can commit, and if not, why.

use serde_json::{Value, json};

use crate::harness::{Cluster, FIVE, Layout, THREE};

#[track_caller]
fn await_words(cluster: &Cluster, field: &str, words: &str) -> Value {
    cluster.await_status(words, |status| status[field].to_string().contains(words))
}

#[test]
fn a_healthy_cluster_shows_its_roles_and_its_margin() {
    let mut cluster = FIVE.start();
    let status = cluster.await_status("all but the standby are in sync", |status| {
        status["in_sync"] == json!(["a1", "a2", "b1", "b2"])
            && status["survivable_failures"] == 2
            && status["warnings"] == json!([])
    });
    assert_eq!(status["voters"], json!(["a1", "a2", "b1", "b2", "c1"]));
    let site = |role: &str| status[role].as_str().unwrap().chars().next();
    assert_ne!(site("sequencer"), site("processor"));
    assert!(status["term"].as_u64() >= Some(1) && status["commit"].as_u64() >= Some(1));

    cluster.kill("c1");
    let status = cluster.await_status("one failure is left", |status| {
        status["can_commit"] == true && status["survivable_failures"] == 1
    });
    let down = &status["nodes"][4];
    let fields = ["name", "site", "up", "term", "commit", "faults"].map(|field| down.get(field));
    assert_eq!(json!(fields.map(Option::unwrap)), json!(["c1", "c", false, null, null, null]));
    cluster.run("status").exits(0).says("can commit").says("down");
}

#[test]
fn a_new_cluster_names_whom_it_is_waiting_for() {
    let mut cluster = THREE.create();
    let status = cluster.run("status --json").exits(1).says("no node answers").json();
    assert!(["term", "sequencer", "processor", "commit"].iter().all(|it| status[it].is_null()));

    cluster.start("a1");
    cluster.start("a2");
    await_words(&cluster, "reason", "first election, and is waiting for a3");
    cluster.run("status").exits(1).says("a3");
    cluster.run_with("submit --timeout 1s", "one\n").exits(1);
    cluster.start_all();
    cluster.assert_outputs("");
}

#[test]
fn a_majority_in_one_site_is_told_that_it_spans_too_few() {
    let mut cluster = Layout(&[("a1", "a"), ("a2", "a"), ("b1", "b")], &["--min-sites=2"]).start();
    cluster.kill("b1");
    await_words(
        &cluster,
        "reason",
        "too few sites: min_sites is 2, and the voters that are up span 1",
    );
    cluster.kill("a2");
    await_words(&cluster, "reason", "it takes 2 of the 3 voters, and has 1; waiting for a2, b1");
}

#[test]
fn one_site_being_enough_is_a_warning() {
    let cluster = Layout(&[("a1", "a"), ("b1", "b")], &["--min-sites=1"]).start();
    cluster.run("status").says("warning: min_sites is 1");
}

#[test]
fn a_node_with_another_cluster_file_is_named() {
    let mut cluster = THREE.create();
    cluster.edit_file("a2", r#"site = "a""#, r#"site = "elsewhere""#);
    cluster.names().into_iter().for_each(|name| cluster.start(name));
    cluster.await_status("a2 alone is blamed", |status| {
        status["reason"].to_string().contains("waiting for a2\"")
            && status["warnings"].to_string().contains("a2 has a cluster.toml that disagrees")
    });
}
