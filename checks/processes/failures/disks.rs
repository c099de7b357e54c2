//! A node finds its files damaged when it starts.

use std::fs::{self, File};
use std::io::Write;

use crate::harness::{Cluster, Layout, ONE, Process, eventually, numbered, private_address};
use crate::operations::{THREE, bulky, start_compacted};

/// Changes one byte of the first `text` in the node's files of this kind.
pub fn damage(cluster: &Cluster, name: &str, kind: &str, text: &str) {
    let damaged = cluster.files(name, kind).into_iter().any(|path| {
        let mut bytes = fs::read(&path).unwrap();
        let place = bytes.windows(text.len()).position(|window| window == text.as_bytes());
        place.inspect(|&place| bytes[place] ^= 1).is_some() && fs::write(path, bytes).is_ok()
    });
    assert!(damaged, "no {kind} file holds {text:?}");
}

#[test]
fn zeros_or_half_a_record_after_the_end_of_a_log_do_no_harm() {
    let mut cluster = THREE.start();
    cluster.run_with("submit", numbered(0..10)).exits(0);
    for tail in [&[0; 4096][..], b"half of a frame"] {
        cluster.kill("a3");
        let newest = cluster.files("a3", ".log").pop().unwrap();
        File::options().append(true).open(newest).unwrap().write_all(tail).unwrap();
        cluster.start_all();
        cluster.assert_outputs(numbered(0..10));
    }
}

#[test]
fn a_log_damaged_in_the_middle_casts_no_vote_until_peers_have_repaired_it() {
    let mut cluster = THREE.start();
    cluster.kill("a3");
    for line in ["first\n", "second\n", "third\n"] {
        cluster.run_with("submit", line).exits(0);
    }
    cluster.kill_all();
    damage(&cluster, "a2", ".log", "first");
    cluster.start("a2");
    cluster.start("a3");
    cluster.await_status("a2 is repairing", |it| {
        it["warnings"].to_string().contains("a2 found damage")
    });
    cluster.run_with("submit --timeout 2s", "never\n").exits(1);
    cluster.start_all();
    cluster.await_nodes("in_sync", &["a1", "a2", "a3"]);
    cluster.kill("a1");
    cluster.run_with("submit", "fourth\n").exits(0);
    cluster.assert_outputs("first\nsecond\nthird\nfourth\n");
}

#[test]
fn lost_outputs_and_snapshots_are_copied_from_peers() {
    let mut cluster = start_compacted(THREE);
    for (kind, count) in [(".out", 1), (".snap", usize::MAX)] {
        cluster.assert_outputs(bulky(0..250));
        cluster.kill("a3");
        let newest = cluster.files("a3", kind).into_iter().rev().take(count);
        newest.for_each(|path| fs::remove_file(path).unwrap());
        cluster.start_all();
        cluster
            .await_status("it is repaired", |status| status["warnings"] == serde_json::json!([]));
    }
    cluster.assert_outputs(bulky(0..250));
}

#[test]
fn readers_backups_and_newcomers_get_from_another_node_what_has_decayed_on_one() {
    let mut cluster = start_compacted(Layout(THREE.0, &["--timeout=1s"]));
    cluster.assert_outputs(bulky(0..250));
    cluster.switch_over("a1");
    damage(&cluster, "a1", ".out", &format!("{:016}", 50));
    assert!(cluster.run("tail").exits(0).bodies() == bulky(0..250).as_bytes());
    cluster.operate("backup init file --node a2").exits(0);

    let address = private_address();
    cluster.operate(&format!("member add init a4=a@{address}")).exits(0);
    cluster.deploy("a4", address);
    cluster.start_all();
    cluster.await_nodes("voters", &cluster.names());
    cluster.kill("a1");
    cluster.assert_outputs(bulky(0..250));
}

#[track_caller]
fn await_whole(cluster: &Cluster, name: &str) {
    eventually("its outputs are whole again", || {
        let run = cluster.run(&format!("tail --node {name}"));
        assert!(bulky(0..250).as_bytes().starts_with(&run.bodies()), "it has other outputs");
        (run.code == Some(0) && run.labels().len() == 250).then_some(())
    });
}

#[test]
fn older_outputs_that_are_lost_or_damaged_are_copied_again() {
    let mut cluster = start_compacted(Layout(THREE.0, &["--timeout=1s"]));
    cluster.assert_outputs(bulky(0..250));
    // Nobody reads, so the node must find these by itself.
    cluster.kill("a1");
    let files = cluster.files("a1", ".out");
    [0, 1, 2, 4].into_iter().for_each(|file| fs::remove_file(&files[file]).unwrap());
    cluster.start_all();
    let mended = || cluster.node("a1").stderr().matches("outputs are stored again").count();
    eventually("both gaps are filled", || (mended() >= 2).then_some(()));

    // Each has what the other has lost.
    cluster.kill("a3");
    damage(&cluster, "a1", ".out", &format!("{:016}", 53));
    damage(&cluster, "a2", ".out", &format!("{:016}", 71));
    ["a1", "a2"].into_iter().for_each(|name| await_whole(&cluster, name));
    cluster.kill_all();
    cluster.start_all();
    cluster.assert_outputs(bulky(0..250));
}

#[test]
fn the_oldest_outputs_deleted_by_hand_are_not_taken_for_dropped() {
    let mut cluster = start_compacted(Layout(THREE.0, &["--timeout=1s"]));
    cluster.kill("a1");
    fs::remove_file(&cluster.files("a1", ".out")[0]).unwrap();
    ["a2", "a3"].into_iter().for_each(|name| cluster.kill(name));
    cluster.start("a1");
    cluster.await_status("it says so", |it| {
        it["warnings"].to_string().contains("lost the stored outputs")
    });
    cluster.run("tail --node a1").exits(1).says("damaged");
    cluster.start_all();
    await_whole(&cluster, "a1");
}

#[test]
fn a_newcomer_gets_another_snapshot_if_the_sequencers_has_decayed() {
    let mut cluster = start_compacted(Layout(THREE.0, &["--timeout=1s"]));
    cluster.assert_outputs(bulky(0..250));
    cluster.switch_over("a1");
    for path in cluster.files("a1", ".snap") {
        let _ = File::options().write(true).open(path).and_then(|file| file.set_len(20));
    }

    let address = private_address();
    cluster.operate(&format!("member add init a4=a@{address}")).exits(0);
    cluster.deploy("a4", address);
    cluster.start_all();
    cluster.await_nodes("voters", &cluster.names());
    cluster.assert_outputs(bulky(0..250));
    assert!(cluster.node("a4").stderr().contains("restored a peer's snapshot"));
}

#[test]
fn a_cluster_that_was_founded_on_one_node_repairs_a_log_once_it_has_grown() {
    let mut cluster = Layout(ONE.0, &["--timeout=1s"]).start();
    for name in ["a2", "a3"] {
        let address = private_address();
        cluster.operate(&format!("member add init {name}=a@{address}")).exits(0);
        cluster.deploy(name, address);
        cluster.start_all();
    }
    cluster.await_nodes("voters", &["a1", "a2", "a3"]);
    for line in ["first\n", "second\n", "third\n"] {
        cluster.run_with("submit", line).exits(0);
        cluster.await_in_journal("a3", line.trim());
    }
    cluster.kill("a3");
    damage(&cluster, "a3", ".log", "first");
    cluster.start("a3");
    eventually("a3 cuts its log", || cluster.logs().contains("cut the log").then_some(()));
    cluster.assert_outputs("first\nsecond\nthird\n");
}

#[test]
fn the_last_member_keeps_a_damaged_log_though_its_cluster_file_lists_others() {
    let mut cluster = THREE.start();
    cluster.run_with("submit", "before\n").exits(0);
    cluster.switch_over("a1");
    for name in ["a3", "a2"] {
        cluster.operate(&format!("member remove init {name}")).exits(0);
        cluster.await_end(name).exits(2);
        cluster.forget(name);
    }
    for line in ["after\n", "last\n"] {
        cluster.run_with("submit", line).exits(0);
    }
    cluster.kill("a1");
    let logs = cluster.files("a1", ".log");
    let read = || logs.iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>();
    let intact = read();
    for text in ["before", "after"] {
        damage(&cluster, "a1", ".log", text);
        let damaged = read();
        let mut node = Process::spawn(cluster.node_command("a1"));
        node.await_end().exits(2).says("the log is damaged");
        assert!(read() == damaged);
        logs.iter().zip(&intact).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }
    cluster.start("a1");
    cluster.assert_outputs("before\nafter\nlast\n");
}
