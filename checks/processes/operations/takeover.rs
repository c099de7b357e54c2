//! A site is lost.

use std::fs;

use super::FIVE;
use serde_json::Value;

use crate::harness::{Cluster, Layout, Process, Traffic, numbered, private_address};

const TWO_SITES: &[(&str, &str)] = &[("a1", "a"), ("a2", "a"), ("b1", "b")];
const BOTH: Layout = Layout(TWO_SITES, &["--timeout=200ms", "--min-sites=2"]);

fn await_standstill(cluster: &Cluster) {
    cluster.await_status("there is no sequencer", |status| status["sequencer"].is_null());
}

fn without_site_b() -> (Cluster, Traffic) {
    let mut cluster = BOTH.start();
    let traffic = Traffic::start(&cluster);
    cluster.kill("b1");
    await_standstill(&cluster);
    (cluster, traffic)
}

fn assert_waiver_ends(mut cluster: Cluster, traffic: Traffic) {
    cluster.start_all();
    cluster.await_status("the waiver has ended", |status| status["waived"] == false);
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn with_three_sites_the_rest_go_on_unaided() {
    let mut cluster = FIVE.start();
    let traffic = Traffic::start(&cluster);
    cluster.kill("a1");
    cluster.kill("a2");
    traffic.await_commit();
    cluster.operate("takeover init --confirm-lost a1,a2").exits(1).says("needs no takeover");
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_majority_waives_min_sites_until_the_site_returns() {
    let (cluster, traffic) = without_site_b();
    for unconfirmed in ["", " --confirm-lost a2", " --confirm-lost a2,b1"] {
        let refused = cluster.operate(&format!("takeover init{unconfirmed}")).exits(1);
        refused.says("diarchy takeover init --confirm-lost b1\n");
    }
    cluster.run("status").exits(1).says("too few sites");
    cluster.operate("takeover init --confirm-lost b1").exits(0).says("Nothing that was committed");
    traffic.await_commit();
    cluster.await_status("it is waived", |status| status["waived"] == true);
    assert_waiver_ends(cluster, traffic);
}

#[test]
fn the_only_node_of_a_site_is_replaced_after_a_waiver() {
    let (mut cluster, traffic) = without_site_b();
    cluster.operate("member replace init b1").exits(1).says("diarchy takeover");
    cluster.operate("takeover init --confirm-lost b1").exits(0);
    cluster.operate("member replace init b1").exits(0);
    cluster.deploy("b1", cluster.address("b1"));
    assert_waiver_ends(cluster, traffic);
}

/// Site a is lost while b1, the sequencer, holds an entry that it does not know to be committed.
/// Gives the index of the last that it does.
fn lose_the_majority(arguments: &'static [&'static str]) -> (Cluster, u64) {
    let mut cluster = Layout(TWO_SITES, arguments).start();
    cluster.await_nodes("in_sync", &["a1", "a2", "b1"]);
    cluster.switch_over("b1");
    cluster.await_nodes("in_sync", &["a1", "a2", "b1"]);
    let mut submit = cluster.spawn("submit");
    submit.write("known\n").await_lines(1);
    cluster.assert_outputs("known\n");
    cluster.freeze("a1");
    cluster.freeze("a2");
    submit.write("in doubt\n");
    cluster.await_in_journal("b1", "in doubt");
    cluster.kill("a1");
    cluster.kill("a2");
    await_standstill(&cluster);
    submit.child.kill().unwrap();
    (cluster, submit.finish().labels()[0].parse().unwrap())
}

fn indexes(cluster: &Cluster) -> Vec<u64> {
    let labels = cluster.run("tail").exits(0).labels();
    labels.iter().map(|label| label.strip_suffix(".0").unwrap().parse().unwrap()).collect()
}

#[test]
fn a_minority_keeps_all_that_may_have_committed_and_fences_the_old_site() {
    let (mut cluster, known) = lose_the_majority(&["--timeout=2s", "--min-sites=2"]);
    cluster.operate("takeover init --confirm-lost a1,a2").exits(1).says("--into NEW_DIR");
    cluster.operate("takeover init --confirm-lost a1,a2 --into a1").exits(2).says("already exists");
    let done =
        cluster.operate("takeover init --confirm-lost a2,a1 --into new --lost-never-took-over");
    done.exits(0).says("Nothing that was committed is missing.");
    cluster.await_end("b1").exits(2).says("founded a new cluster");
    Process::spawn(cluster.node_command("b1")).await_end().exits(2).says("founded a new cluster");

    cluster.adopt("new");
    cluster.start_all();
    cluster.run_with("submit", "new\n").exits(0);
    cluster.assert_outputs("known\nin doubt\nnew\n");
    let indexes = indexes(&cluster);
    assert!(indexes[0] == known && indexes[1] < known + 10 && indexes[2] > 1 << 40, "{indexes:?}");
    cluster.run(&format!("tail --after {}.0", indexes[1])).exits(0).says("new");
    cluster.run(&format!("tail --after {}.0", known + 100)).exits(1).says("abandoned");

    for words in [
        "status old",
        "tail old",
        "backup old file",
        "takeover old",
        "leases old",
        "elect old grid -- true",
    ] {
        let told = cluster.operate(words).says("cluster.toml is out of date");
        assert_ne!(told.code, Some(0));
    }
    fs::copy(cluster.path("old/cluster.toml"), cluster.client_folder().join("cluster.toml"))
        .unwrap();
    cluster.run_with("submit --timeout 2s", "lost\n").exits(1).says("cluster.toml is out of date");

    // The second time, nobody is there to tell it.
    for _ in 0..2 {
        let returned = Process::spawn(cluster.node_command("a1")).await_end();
        returned.exits(2).says("founded a new cluster");
        cluster.kill_all();
    }
}

#[test]
fn a_minority_reuses_no_position_that_the_lost_site_gave_out_after_its_own_takeover() {
    let (mut cluster, known) = lose_the_majority(&["--timeout=2s", "--min-sites=2"]);
    cluster.kill("b1");
    cluster.start("a1");
    cluster.start("a2");
    let are_up = |it: &Value| it["nodes"][0]["up"] == true && it["nodes"][1]["up"] == true;
    cluster.await_status("a1 and a2 are up", are_up);
    cluster.operate("takeover init --confirm-lost b1").exits(0);
    cluster.run_with("submit", numbered(0..3)).exits(0);
    cluster.kill_all();
    cluster.start("b1");
    cluster.await_status("b1 is up", |status| status["nodes"][2]["up"] == true);

    let done = cluster.operate("takeover init --confirm-lost a1,a2 --into new").exits(0);
    done.says("Nothing that was committed is missing, unless the lost nodes took over");
    cluster.await_end("b1");
    cluster.adopt("new");
    cluster.start_all();
    cluster.assert_outputs("known\nin doubt\n");
    let indexes = indexes(&cluster);
    assert!(indexes[0] == known && indexes[1] > 1 << 40, "{indexes:?}");
    cluster.run(&format!("tail --after {}.0", known + 1)).exits(1).says("abandoned");
}

#[test]
fn a_minority_that_may_lack_commits_is_told_so_and_reuses_no_position() {
    let (mut cluster, known) = lose_the_majority(&["--timeout=2s", "--min-sites=1"]);
    cluster.run("status").exits(1).says("no majority").says("min_sites is 1 over several sites");

    // Unknown to b1, the others go on, and use the same indexes.
    cluster.kill("b1");
    cluster.start("a1");
    cluster.start("a2");
    let lost = cluster.run_with("submit", numbered(0..3)).exits(0).labels();
    cluster.kill_all();
    cluster.start("b1");
    cluster.await_status("b1 is up", |status| status["nodes"][2]["up"] == true);

    cluster.operate("takeover init").exits(1).says("MAY BE MISSING");
    cluster
        .operate("takeover init --confirm-lost a1,a2 --into new")
        .exits(0)
        .says("MAY BE MISSING");
    cluster.await_end("b1");
    cluster.adopt("new");
    cluster.start_all();
    cluster.assert_outputs("known\nin doubt\n");
    let indexes = indexes(&cluster);
    assert!(indexes[0] == known && indexes[1] > 1 << 40, "{indexes:?}");
    for index in lost.into_iter().chain([(known + 1).to_string()]) {
        let refused = cluster.run(&format!("tail --after {index}.0")).exits(1).says("abandoned");
        assert_eq!(refused.text(), "");
    }
    cluster.run(&format!("tail --after {known}.0")).exits(0).says("in doubt");
}

#[test]
fn after_a_minoritys_takeover_the_cluster_spans_two_sites_again() {
    let mut cluster = BOTH.start();
    cluster.run_with("submit", numbered(0..10)).exits(0);
    cluster.kill("a1");
    cluster.kill("a2");
    await_standstill(&cluster);
    cluster.operate("takeover init --confirm-lost a1,a2 --into new").exits(0);
    cluster.await_end("b1");
    cluster.adopt("new");
    cluster.start_all();

    let address = private_address();
    cluster.operate(&format!("member add init a1=a@{address}")).exits(0);
    cluster.deploy("a1", address);
    cluster.start_all();
    cluster.await_nodes("voters", &["a1", "b1"]);
    cluster.run("tail --node a1 --after 1000.0").exits(1).says("abandoned");
    cluster.send_files("b1");
    cluster.set("min_sites", 2);
    cluster.kill_all();
    cluster.start_all();
    cluster.await_status("min_sites is in force", |status| status["min_sites"] == 2);
    cluster.run_with("submit", numbered(10..20)).exits(0);
    cluster.assert_outputs(numbered(0..20));
}
