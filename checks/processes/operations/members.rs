//! `member add`, `remove` and `replace`.

use std::fs;

use diarchy::client::Client;
use diarchy::protocol::{Newcomer, Order};

use super::{THREE, bulky, start_compacted};
use crate::harness::{Cluster, Layout, ONE, PATIENCE, Process, Traffic, private_address};

fn file(cluster: &Cluster) -> String {
    fs::read_to_string(cluster.path("init/cluster.toml")).unwrap()
}

#[test]
fn one_node_grows_to_three_and_the_founder_leaves() {
    let mut cluster = Layout(ONE.0, THREE.1).start();
    let traffic = Traffic::start(&cluster);
    for name in ["a2", "a3"] {
        let address = private_address();
        let add = format!("member add init {name}=a@{address}");
        cluster.operate(&add).exits(0).says(&format!("diarchy node init {name}"));
        traffic.await_commit();
        cluster.deploy(name, address);
        cluster.start_all();
        cluster.await_nodes("voters", &cluster.names());
        cluster.operate(&add).exits(0).says("member already");
    }
    cluster.send_files_to_clients();
    cluster.switch_over("a1");
    for _ in 0..2 {
        cluster.operate("member remove init a1").exits(0);
    }
    cluster.await_end("a1").exits(2).says("has been removed");
    cluster.forget("a1");
    cluster.await_nodes("voters", &["a2", "a3"]);

    // With the founder gone, they find each other by their logs alone.
    cluster.kill_all();
    cluster.send_files_to_clients();
    cluster.start_all();
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_replacement_joins_and_the_old_disk_is_refused() {
    let mut cluster = THREE.start();
    let traffic = Traffic::start(&cluster);
    cluster.operate("member replace init a2").exits(1).says("a2 is running");
    cluster.kill("a2");
    fs::rename(cluster.data("a2"), cluster.path("old-disk")).unwrap();
    cluster.operate("member replace init a2").exits(0).says("a2~1");
    let once = file(&cluster);
    cluster.operate("member replace init a2").exits(0);
    assert_eq!(file(&cluster), once);
    assert!(!cluster.path("init/data/a2~2").exists());

    fs::rename(cluster.path("old-disk"), cluster.data("a2")).unwrap();
    Process::spawn(cluster.node_command("a2")).await_end().exits(2).says("removed or replaced");
    cluster.deploy("a2", cluster.address("a2"));
    cluster.start_all();
    cluster.await_nodes("in_sync", &["a1", "a2", "a3"]);
    cluster.kill("a1");
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_replacement_on_another_host_starts_from_a_snapshot() {
    let mut cluster = start_compacted(THREE);
    cluster.kill("a3");
    let address = private_address();
    cluster.operate(&format!("member replace init a3 --address {address}")).exits(0);
    cluster.deploy("a3", address);
    cluster.start_all();
    cluster.await_nodes("voters", &["a1", "a2", "a3"]);
    cluster.assert_outputs(bulky(0..250));
    assert!(cluster.node("a3").stderr().contains("restored a peer's snapshot"));
}

#[test]
fn a_command_that_was_interrupted_after_its_order_is_finished_by_the_next() {
    let mut cluster = THREE.start();
    let address = private_address();
    let (name, site) = ("a4".into(), "a".into());
    let newcomer = Newcomer { name, site, address: address.to_string(), standby: false };
    let operator = Client::connect_as_operator(cluster.path("init")).unwrap();
    operator.with_timeout(PATIENCE).order(Order::Add(newcomer), None).unwrap();
    let before = file(&cluster);

    cluster.operate(&format!("member add init a4=a@{address}")).exits(0);
    cluster.deploy("a4", address);
    cluster.start_all();
    cluster.await_nodes("voters", &["a1", "a2", "a3", "a4"]);
    cluster.operate("member remove init a4").exits(0);
    assert_eq!(file(&cluster), before);
}

#[test]
fn the_comments_in_the_file_outlast_a_change() {
    let mut cluster = THREE.start();
    cluster.edit_file("init", "name = \"a3\"", "# rack 3\nname = 'a3' # the old host");
    let before = file(&cluster);
    cluster.kill("a3");
    cluster.operate_until_done("member remove init a3");
    assert_eq!(file(&cluster), before + "removed = true\n");
}

#[test]
fn a_change_that_cannot_work_is_refused_and_changes_nothing() {
    const NODES: &[(&str, &str)] = &[("a1", "a"), ("a2", "a"), ("b1", "b")];
    let mut cluster = Layout(NODES, &["--timeout=200ms", "--min-sites=2"]).start();
    let before = file(&cluster);
    let (taken, free) = (cluster.address("a1"), private_address());
    for (words, code, cause) in [
        ("remove init b1".to_owned(), 1, "fewer sites than min_sites"),
        ("remove init b9".into(), 1, "no member named"),
        ("replace init b9".into(), 1, "no member named"),
        (format!("add init a1=a@{free}"), 1, "member already"),
        (format!("add init a3=a@{taken}"), 2, "same address"),
        (format!("add init ../x=a@{free}"), 2, "cannot be a node name"),
        (format!("add init a3=B@{free}"), 2, "differ only in case"),
        (format!("add client a3=a@{free}"), 2, "node.key"),
    ] {
        cluster.operate(&format!("member {words}")).exits(code).says(cause);
    }
    cluster.kill("a2");
    cluster.await_nodes("in_sync", &["a1", "b1"]);
    cluster.operate("member remove init a1").exits(1).says("would be no quorum");
    assert_eq!(file(&cluster), before);
    cluster.await_nodes("voters", &["a1", "a2", "b1"]);
}
