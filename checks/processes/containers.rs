//! What a node needs in a container: its own address to listen on, its own volume, and JSON logs.

use std::fs;
use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicU16, Ordering};

use diarchy::client::Client;
use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Cluster, ONE, Process, THREE, Traffic, eventually, private_address};

fn give(cluster: &mut Cluster, name: &'static str, arguments: &[&str]) {
    cluster.node_arguments.insert(name, arguments.iter().map(|&it| it.into()).collect());
}

#[track_caller]
fn assert_refused(cluster: &Cluster, cause: &str) {
    Process::spawn(cluster.node_command("a1")).await_end().exits(2).says(cause).says("remedy");
}

/// A private address whose port is free on every address, and below those of other tests.
fn address_for_wildcard(_: &str) -> SocketAddr {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 900) as u16 * 10;
    let mut ports = (0..100).map(|_| first + NEXT.fetch_add(1, Ordering::Relaxed));
    let port = ports.find(|&port| UdpSocket::bind(("0.0.0.0", port)).is_ok()).unwrap();
    (private_address().ip(), port).into()
}

#[test]
fn behind_nat_every_host_has_the_same_file() {
    let mut cluster = THREE.start_relayed();
    cluster.kill_all();
    let (a1, a2) = (cluster.address("a1"), cluster.address("a2"));
    let line = format!("name = \"a1\"\nlisten = \"{a1}\"");
    cluster.edit_file("init", "name = \"a1\"", &line);
    cluster.edit_file("init", "name = \"a2\"", "name = \"a2\"\nlisten = \"127.0.0.1:1\"");
    ["a1", "a2"].into_iter().for_each(|name| cluster.send_files(name));
    cluster.send_files_to_clients();
    give(&mut cluster, "a2", &["--listen", &a2.to_string()]);
    cluster.start_all();
    let traffic = Traffic::start(&cluster);
    cluster.kill("a3");
    traffic.assert_nothing_lost(&cluster);

    cluster.start_all();
    cluster.kill("a1");
    cluster.operate_until_done("member replace init a1");
    let file = diarchy::config::Cluster::load(cluster.path("init")).unwrap();
    assert_eq!(file.node("a1").unwrap().listen, Some(a1.to_string()));
}

#[test]
fn nodes_on_the_wildcard_fail_over_and_reply_from_the_address_that_was_called() {
    let mut cluster = THREE.create_at(address_for_wildcard);
    let v6 = if UdpSocket::bind("[::]:0").is_ok() { "[::]" } else { "0.0.0.0" };
    for (name, wildcard) in [("a1", "0.0.0.0"), ("a2", v6), ("a3", "0.0.0.0")] {
        let local = format!("{wildcard}:{}", cluster.address(name).port());
        give(&mut cluster, name, &["--listen", &local]);
    }
    cluster.start_all();
    let options = Client::connect(cluster.client_folder()).unwrap().cluster().client_options();
    let probe = diarchy::wire::Endpoint::new(options.unwrap()).probe();
    // The kernel would reply to this caller from 127.0.0.1.
    let caller = UdpSocket::bind("127.0.0.1:0").unwrap();
    caller.set_read_timeout(Some(crate::harness::PATIENCE)).unwrap();
    for called in ["a1", "a2"].map(|name| cluster.address(name)) {
        caller.send_to(&probe, called).unwrap();
        assert_eq!(caller.recv_from(&mut [0; 100]).unwrap().1, called);
    }
    let traffic = Traffic::start(&cluster);
    cluster.kill("a1");
    traffic.await_commit();
    cluster.start_all();
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_bad_address_to_listen_on_is_explained() {
    let mut cluster = ONE.create();
    for (local, cause) in [
        ("7000", "has no port"),
        ("0.0.0.0:0", "from 1 to 65535"),
        ("[::1]:7000", "another IP version"),
    ] {
        give(&mut cluster, "a1", &["--listen", local]);
        assert_refused(&cluster, cause);
    }
}

#[test]
fn an_empty_volume_is_taken_at_the_first_start_and_never_again() {
    let mut cluster = ONE.create();
    let volume = cluster.path("volume");
    fs::create_dir_all(volume.join("lost+found")).unwrap();
    give(&mut cluster, "a1", &["--data-dir", volume.to_str().unwrap()]);
    for (message, all) in [("one\n", "one\n"), ("two\n", "one\ntwo\n")] {
        cluster.start_all();
        cluster.run_with("submit", message).exits(0);
        cluster.assert_outputs(all);
        cluster.kill("a1");
    }
    fs::remove_dir_all(&volume).unwrap();
    assert_refused(&cluster, "does not exist");
    give(&mut cluster, "a1", &[]);
    assert_refused(&cluster, "is empty");
}

#[test]
fn a_folder_that_was_copied_to_its_volume_cannot_found_the_cluster_again() {
    let mut cluster = ONE.create();
    let (usual, volume) = (cluster.data("a1"), cluster.path("volume"));
    fs::create_dir(&volume).unwrap();
    fs::copy(usual.join("identity"), volume.join("identity")).unwrap();
    give(&mut cluster, "a1", &["--data-dir", volume.to_str().unwrap()]);
    cluster.start_all();
    cluster.kill("a1");
    fs::remove_dir_all(&volume).unwrap();
    assert_refused(&cluster, "does not exist");
}

#[test]
fn the_usual_folder_may_be_named() {
    let mut cluster = ONE.create();
    let usual = cluster.data("a1").join("../a1");
    give(&mut cluster, "a1", &["--data-dir", usual.to_str().unwrap()]);
    cluster.start_all();
    cluster.run_with("submit", "one\n").exits(0);
}

#[test]
fn a_node_that_has_run_needs_its_data_moved() {
    let mut cluster = ONE.start();
    cluster.run_with("submit", "one\n").exits(0);
    cluster.stop("a1", Signal::TERM).exits(0);
    let volume = cluster.path("volume");
    give(&mut cluster, "a1", &["--data-dir", volume.to_str().unwrap()]);
    assert_refused(&cluster, "has data elsewhere");
    fs::rename(cluster.data("a1"), &volume).unwrap();
    cluster.start_all();
    cluster.assert_outputs("one\n");
}

fn objects(log: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    log.lines().map(parse).collect()
}

#[test]
fn every_line_of_a_json_log_is_an_object() {
    let mut cluster = ONE.create_with(&["--app", "accounts"]);
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/examples/accounts.py");
    let script = r#"echo 'say "hello"' >&2; exec python3 "$0""#;
    give(&mut cluster, "a1", &["--log-format", "json", "--", "sh", "-c", script, program]);
    cluster.start_all();
    let second = objects(&Process::spawn(cluster.node_command("a1")).await_end().exits(2).stderr);
    let error = second.iter().find(|it| it["level"] == "ERROR").unwrap();
    assert!(error["message"].as_str().unwrap().contains("in use"), "{error}");

    let address = cluster.address("a1").to_string();
    let lines = objects(&cluster.stop("a1", Signal::TERM).exits(0).stderr);
    let find = |message: &str| lines.iter().find(|it| it["message"] == message).expect(message);
    assert_eq!(find("listening")["address"], address);
    assert_eq!(find("say \"hello\"")["target"], "application");
    for line in &lines {
        line["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
}

#[test]
fn rust_log_sets_the_level() {
    let mut cluster = ONE.create();
    for (value, is_logged) in [
        ("warn", false),
        ("diarchy=error", false),
        ("off, diarchy::server=info", true),
        ("", true),
        ("other_program=debug", true),
        ("diarchy=loud", true),
    ] {
        let mut node = cluster.node_command("a1");
        node.env("RUST_LOG", value);
        cluster.start_with("a1", node);
        eventually("it is up", || (cluster.run("status").code == Some(0)).then_some(()));
        let log = cluster.stop("a1", Signal::TERM).exits(0).stderr;
        assert_eq!(log.contains("listening"), is_logged, "{value:?}: {log}");
        assert_eq!(log.contains("RUST_LOG"), value == "diarchy=loud", "{value:?}: {log}");
    }
}
