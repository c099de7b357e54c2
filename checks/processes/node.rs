//! What a node accepts for a data folder, and how it stops.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use rustix::process::Signal;

use crate::harness::{Cluster, ONE, Process, THREE, numbered};

#[track_caller]
fn assert_refused(cluster: &Cluster, name: &str, cause: &str) {
    Process::spawn(cluster.node_command(name)).await_end().exits(2).says(cause);
}

#[test]
fn a_folder_that_is_missing_empty_or_anothers_is_refused() {
    let cluster = THREE.create();
    fs::remove_dir_all(cluster.data("a1")).unwrap();
    assert_refused(&cluster, "a1", "member replace");
    fs::create_dir(cluster.data("a1")).unwrap();
    assert_refused(&cluster, "a1", "member replace");
    fs::rename(cluster.data("a2"), cluster.data("a1")).unwrap();
    assert_refused(&cluster, "a1", "a2");

    let other = THREE.create();
    fs::rename(other.data("a2"), cluster.data("a2")).unwrap();
    assert_refused(&cluster, "a2", "another cluster");
}

#[test]
fn a_folder_in_use_is_refused_and_a_kill_leaves_no_lock() {
    let mut cluster = ONE.start();
    let address = cluster.address("a1");
    let elsewhere = ONE.create().address("a1");
    cluster.edit_file("a1", &address.to_string(), &elsewhere.to_string());
    assert_refused(&cluster, "a1", "in use");
    cluster.edit_file("a1", &elsewhere.to_string(), &address.to_string());

    cluster.run_with("submit", "one\n").exits(0);
    cluster.kill("a1");
    cluster.start_all();
    cluster.assert_outputs("one\n");
}

#[test]
fn a_fresh_copy_of_the_data_folder_never_passes_for_the_node() {
    let mut cluster = THREE.start();
    cluster.await_status("all are in sync", |status| status["in_sync"].to_string().contains("a3"));
    cluster.run_with("submit", "one\n").exits(0);
    cluster.assert_outputs("one\n");
    cluster.run_with("submit", "two\n").exits(0);
    cluster.kill_all();
    cluster.give_fresh_data("a3");
    cluster.start("a2");
    assert_refused(&cluster, "a3", "member replace");
    cluster.run("status").exits(1).says("no majority");

    cluster.start("a1");
    cluster.run_with("submit", "three\n").exits(0);
    assert_refused(&cluster, "a3", "member replace");
    cluster.assert_outputs("one\ntwo\nthree\n");
}

#[test]
fn sigterm_stops_a_node_cleanly() {
    let mut cluster = ONE.start();
    cluster.run_with("submit", numbered(0..100)).exits(0);
    assert_eq!(cluster.stop("a1", Signal::TERM).exits(0).text(), "");
    cluster.start_all();
    cluster.assert_outputs(numbered(0..100));
}

/// The newest segment of the node's journal, and its contents.
fn journal(cluster: &Cluster, name: &str) -> (File, Vec<u8>) {
    let paths = fs::read_dir(cluster.data(name)).unwrap().map(|entry| entry.unwrap().path());
    let path = paths.filter(|path| path.extension() == Some("log".as_ref())).max().unwrap();
    (File::options().write(true).open(&path).unwrap(), fs::read(path).unwrap())
}

#[test]
fn a_torn_tail_on_every_node_is_cut_off() {
    let mut cluster = THREE.start();
    cluster.run_with("submit", numbered(0..100)).exits(0);
    cluster.kill_all();
    for name in cluster.names() {
        let (file, bytes) = journal(&cluster, name);
        // Where the next frame would go.
        let end = (bytes.iter().rposition(|&byte| byte != 0).unwrap() + 100).next_multiple_of(4096);
        file.write_all_at(b"half of a frame", end as u64).unwrap();
    }
    cluster.start_all();
    cluster.run_with("submit", numbered(100..200)).exits(0);
    cluster.assert_outputs(numbered(0..200));
    for name in cluster.names() {
        assert!(cluster.node(name).stderr().contains("torn"), "{name} did not report it");
    }
}

#[test]
fn damage_before_the_tail_is_refused_by_name() {
    let mut cluster = ONE.start();
    for line in ["first message\n", "second message\n", "third message\n"] {
        cluster.run_with("submit", line).exits(0);
    }
    cluster.kill("a1");
    let (file, bytes) = journal(&cluster, "a1");
    let place = bytes.windows(13).position(|window| window == b"first message").unwrap();
    file.write_all_at(b"F", place as u64).unwrap();
    assert_refused(&cluster, "a1", ".log");
}
