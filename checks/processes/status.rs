//! `status` says whether the cluster can commit, and if not, why.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Cluster, FIVE, Layout, ONE, THREE};

#[track_caller]
fn await_words(cluster: &Cluster, field: &str, words: &str) -> Value {
    cluster.await_status(words, |status| status[field].to_string().contains(words))
}

/// Waits until the node has a condition of this kind, which is then a warning too.
#[track_caller]
pub fn await_condition(cluster: &Cluster, name: &str, kind: &str) -> Value {
    let find = |status: &Value| {
        let node = status["nodes"].as_array()?.iter().find(|node| node["name"] == name)?;
        node["conditions"].as_array()?.iter().find(|it| it["kind"] == kind).cloned()
    };
    let status = cluster.await_status(&format!("{name} has {kind}"), |it| find(it).is_some());
    let found = find(&status).unwrap();
    let [cause, remedy] = ["cause", "remedy"].map(|part| found[part].as_str().unwrap());
    let warning = json!(format!("{name} {cause}; {remedy}"));
    assert!(status["warnings"].as_array().unwrap().contains(&warning), "{status}");
    found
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

    assert_eq!(status["nodes"][0]["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(
        (&status["differences"], &status["nodes"][0]["failed_sends"]),
        (&json!([]), &json!(0))
    );
    cluster.run("status").says(concat!("version ", env!("CARGO_PKG_VERSION"), ": a1, a2, b1"));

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
    cluster.kill("a2");
    let status = await_words(&cluster, "warnings", "a2 is not listening");
    assert!(!status["warnings"].to_string().contains("disagrees"), "{status}");
}

#[test]
fn a_frozen_node_is_told_from_one_that_has_ended() {
    let mut cluster = THREE.start();
    cluster.freeze("a3");
    await_condition(&cluster, "a3", "no_answer");
    cluster.kill("a3");
    await_condition(&cluster, "a3", "port_refused");
    cluster.run("status").says("warning: a3 is not listening at 127.");
}

#[test]
fn a_wrong_key_is_named_on_a_client_and_on_a_node() {
    let (mut cluster, other) = (THREE.start(), ONE.create());
    let key = |cluster: &Cluster, file| fs::read_to_string(cluster.host("a1").join(file)).unwrap();
    let common = key(&cluster, "node.key");
    for (name, file) in [("a1", "node.key"), ("a3", "client.key")] {
        cluster.stop(name, Signal::TERM);
        fs::write(cluster.host(name).join("node.key"), key(&other, file) + &common).unwrap();
        cluster.start(name);
    }
    await_words(&cluster, "warnings", "a3 has no link to a1, which calls with another key");

    fs::write(cluster.client_folder().join("client.key"), key(&other, "client.key")).unwrap();
    await_condition(&cluster, "a2", "wrong_key");
    cluster.run("status").exits(1).says("no node answers");
}

#[test]
fn a_node_of_another_cluster_at_a_members_address_is_named() {
    let mut cluster = THREE.start();
    cluster.kill("a3");
    let mut other = THREE.create_at(|name| cluster.address(name));
    other.start("a3");
    await_condition(&cluster, "a3", "other_cluster");
}

#[test]
fn a_node_that_stopped_for_having_another_disk_is_not_taken_for_one_that_is_down() {
    let mut cluster = THREE.start();
    cluster.await_nodes("in_sync", &cluster.names());
    cluster.run_with("submit", "one\n").exits(0);
    cluster.kill("a3");
    cluster.give_fresh_data("a3");
    cluster.start("a3");
    cluster.await_end("a3").exits(2);
    let remedy = &await_condition(&cluster, "a3", "impostor")["remedy"];
    assert!(remedy.as_str().unwrap().contains("client a3`"), "{remedy}");
}

#[test]
fn settings_that_differ_are_named_with_their_values() {
    let mut cluster = Layout(&[("a1", "a"), ("a2", "a"), ("b1", "b")], &["--min-sites=1"]).create();
    cluster.edit_file("b1", "min_sites = 1", "min_sites = 2\nretain = 50000000");
    cluster.edit_file("client", "min_sites = 1", "min_sites = 2");
    cluster.start_all();
    let status =
        await_words(&cluster, "warnings", "min_sites differs between nodes: 1 on a1, a2; 2 on b1");
    let values = json!({"a1": "none", "a2": "none", "b1": "50000000"});
    assert_eq!(
        status["differences"][1],
        json!({"setting": "retain", "values": values, "may_differ": true})
    );
    assert!(!status["warnings"].to_string().contains("retain"), "{status}");
    assert_eq!(status["waived"], false, "the client's own file decides nothing");
}
