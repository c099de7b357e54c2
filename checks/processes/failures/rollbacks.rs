//! A data folder goes back in time, or moves to another disk.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Cluster, Layout, ONE, Process, Traffic, eventually, numbered};
use crate::operations::{THREE, submit_past_compaction};

/// Files that are there are overwritten in place, and the others there stay.
fn copy_files(from: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool) {
    fs::create_dir_all(to).unwrap();
    for name in fs::read_dir(from).unwrap().map(|file| file.unwrap().file_name()) {
        if is_wanted(name.to_str().unwrap()) {
            fs::copy(from.join(&name), to.join(&name)).unwrap();
        }
    }
}

fn take_copy(cluster: &Cluster, name: &str) {
    cluster.freeze(name);
    // The signal may not have taken hold yet, and a stamp be renamed meanwhile.
    eventually("the node has stopped", || {
        let tasks = fs::read_dir(format!("/proc/{}/task", cluster.node(name).child.id())).unwrap();
        let mut states = tasks.map(|task| fs::read_to_string(task.unwrap().path().join("stat")));
        states.all(|state| state.is_ok_and(|it| it.contains(") T "))).then_some(())
    });
    copy_files(&cluster.data(name), &cluster.path("copy"), |_| true);
    cluster.thaw(name);
}

fn put_back(cluster: &Cluster, name: &str) {
    fs::remove_dir_all(cluster.data(name)).unwrap();
    fs::rename(cluster.path("copy"), cluster.data(name)).unwrap();
}

/// As a snapshot of the whole volume is put back: the stamp keeps its inode, and has its old name.
fn roll_back_unseen(cluster: &Cluster, name: &str) {
    let stamp = cluster.files(name, ".stamp").remove(0);
    let mut copied = fs::read_dir(cluster.path("copy")).unwrap().map(|file| file.unwrap().path());
    let old = copied.find(|path| path.extension().is_some_and(|it| it == "stamp")).unwrap();
    fs::rename(stamp, old).unwrap();
    put_back(cluster, name);
}

/// Leaves a1 and a2 running, and a3 down. The copy is of a2, and has the first line.
fn start_and_copy(mut cluster: Cluster) -> Cluster {
    cluster.start_all();
    cluster.switch_over("a1");
    cluster.run_with("submit", numbered([0])).exits(0);
    cluster.assert_outputs(numbered([0]));
    cluster.kill("a3");
    cluster.await_nodes("in_sync", &["a1", "a2"]);
    take_copy(&cluster, "a2");
    cluster
}

fn has_condition(status: &Value, name: &str, kind: &str) -> bool {
    let node = status["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name);
    node.unwrap()["conditions"].as_array().unwrap().iter().any(|it| it["kind"] == kind)
}

/// With a1 down, a2 and a3 elect nobody. Once it is back, every line is there.
#[track_caller]
fn assert_waits_for_a1(cluster: &mut Cluster, lines: &str) {
    cluster.await_status("a2 is in doubt", |status| has_condition(status, "a2", "in_doubt"));
    cluster.start("a3");
    cluster.run_with("submit --timeout 1500ms", "never\n").exits(1);
    cluster.run("status").exits(1).says("waiting to hear from a1");
    cluster.start_all();
    cluster.await_nodes("in_sync", &cluster.names());
    cluster.assert_outputs(lines);
}

#[test]
fn a_folder_that_is_put_back_whole_or_in_part_casts_no_vote_until_it_has_caught_up() {
    let ways: [fn(&Cluster); 3] = [
        |cluster| put_back(cluster, "a2"),
        |cluster| copy_files(&cluster.path("copy"), &cluster.data("a2"), |_| true),
        |cluster| {
            let is_of_journal = |name: &str| name.ends_with(".log") || name == "flushed";
            copy_files(&cluster.path("copy"), &cluster.data("a2"), is_of_journal);
        },
    ];
    for way in ways {
        let mut cluster = start_and_copy(THREE.create());
        cluster.run_with("submit", numbered(1..101)).exits(0);
        cluster.kill("a1");
        cluster.stop("a2", Signal::TERM).exits(0);
        way(&cluster);
        cluster.start("a2");
        // The doubt outlasts the evidence.
        cluster.await_status("a2 is in doubt", |status| has_condition(status, "a2", "in_doubt"));
        cluster.kill("a2");
        cluster.start("a2");
        assert_waits_for_a1(&mut cluster, &numbered(0..101));
    }
}

#[test]
fn a_takeover_frees_a_node_in_doubt_that_waits_for_a_voter_which_is_gone() {
    let mut cluster = start_and_copy(THREE.create());
    cluster.kill_all();
    put_back(&cluster, "a2");
    cluster.start("a2");
    cluster.start("a3");
    cluster.await_status("a2 is in doubt and a3 is up", |status| {
        has_condition(status, "a2", "in_doubt") && status["nodes"][2]["up"] == true
    });
    let done = cluster.operate_until_done("takeover init --confirm-lost a1 --into new");
    done.says("MAY BE MISSING");
    ["a2", "a3"].into_iter().for_each(|name| drop(cluster.await_end(name)));
    cluster.adopt("new");
    cluster.start_all();
    cluster.run_with("submit", numbered([1])).exits(0);
    cluster.assert_outputs(numbered(0..2));
}

#[test]
fn a_node_on_its_own_refuses_a_copy_that_was_made_over_later_commits() {
    let mut cluster = ONE.start();
    take_copy(&cluster, "a1");
    cluster.run_with("submit", "later\n").exits(0);
    cluster.stop("a1", Signal::TERM).exits(0);
    copy_files(&cluster.path("copy"), &cluster.data("a1"), |_| true);
    Process::spawn(cluster.node_command("a1")).await_end().exits(2).says("older copy was put back");
}

#[test]
fn a_peer_reminds_a_node_of_what_its_volume_has_forgotten() {
    // The sequencer must not give up its term before a2 is back.
    let mut cluster = start_and_copy(Layout(THREE.0, &["--timeout=1s"]).create());
    cluster.run_with("submit", numbered(1..101)).exits(0);
    cluster.freeze("a1");
    cluster.kill("a2");
    roll_back_unseen(&cluster, "a2");
    cluster.start("a2");
    cluster.thaw("a1");
    cluster.await_status("a2 is in doubt", |status| has_condition(status, "a2", "in_doubt"));
    assert!(!cluster.node("a2").stderr().contains("copied or put back"));
    cluster.kill("a1");
    assert_waits_for_a1(&mut cluster, &numbered(0..101));
}

/// A client that stays connected, and has been given a receipt for later lines than the copy has.
fn witness(cluster: &Cluster) -> (Process, String) {
    let (mut submit, mut count) = (cluster.spawn("submit --timeout 10m"), 0);
    let mut since = None::<Instant>;
    loop {
        let is_last = since.is_some_and(|it| it.elapsed() > Duration::from_millis(300));
        count += 1;
        submit.write(numbered([count])).await_lines(count);
        since.get_or_insert_with(Instant::now);
        if is_last {
            return (submit, numbered(0..=count));
        }
    }
}

#[test]
fn a_client_reminds_a_node_of_what_its_volume_has_forgotten() {
    let mut cluster = start_and_copy(THREE.create());
    let (_client, lines) = witness(&cluster);
    cluster.kill_all();
    roll_back_unseen(&cluster, "a2");
    cluster.start("a2");
    assert_waits_for_a1(&mut cluster, &lines);
}

#[test]
fn a_client_that_comes_too_late_to_prevent_a_loss_has_it_reported() {
    let mut cluster = start_and_copy(THREE.create());
    let (client, _) = witness(&cluster);
    client.signal(Signal::STOP);
    cluster.kill_all();
    roll_back_unseen(&cluster, "a2");
    ["a2", "a3"].iter().for_each(|name| cluster.start(name));
    cluster.run_with("submit --timeout 60s", "instead\n").exits(0);
    client.signal(Signal::CONT);
    let is_known = |status: &Value| status["warnings"].to_string().contains("a client has proof");
    cluster.await_status("it is known", is_known);
    cluster.run("status").exits(1).says("commits were lost");
    assert!(cluster.logs().contains("commits were lost"));
}

#[test]
fn a_loss_that_nothing_could_show_is_reported_and_the_surviving_copy_is_kept() {
    for is_compacted in [false, true] {
        let cluster = THREE.create();
        cluster.set("retain", 8 << 20);
        let mut cluster = start_and_copy(cluster);
        cluster.run_with("submit", numbered(1..101)).exits(0);
        cluster.assert_outputs(numbered(0..101));
        cluster.stop("a1", Signal::TERM).exits(0);
        cluster.kill("a2");
        roll_back_unseen(&cluster, "a2");
        ["a2", "a3"].iter().for_each(|name| cluster.start(name));
        cluster.run_with("submit --timeout 60s", "instead\n".repeat(200)).exits(0);
        if is_compacted {
            submit_past_compaction(&cluster, &["a2", "a3"]);
        }

        for _ in 0..2 {
            cluster.start("a1");
            cluster.await_status("it is known", |it| has_condition(it, "a1", "keeps_lost_commits"));
            let said = cluster.run("status").exits(1).says("--node a1").text();
            assert!(!said.contains("application") && !said.contains("replace"), "{said}");
            let log = cluster.node("a1").stderr();
            assert!(log.contains("commits were lost") && !log.contains("application"), "{log}");
            let _ = fs::remove_file(cluster.path("file"));
            cluster.operate("backup init file --node a1").exits(0);
            cluster.kill("a1");
        }
        cluster.run_with("submit", "the rest go on\n").exits(0);
        cluster.kill_all();
        cluster.operate("restore init file --into new").exits(0);
        cluster.adopt("new");
        cluster.start_all();
        cluster.assert_outputs(numbered(0..101));
    }
}

fn move_to_a_new_disk(cluster: &Cluster, name: &str) {
    copy_files(&cluster.data(name), &cluster.path("copy"), |_| true);
    put_back(cluster, name);
}

#[test]
fn folders_move_to_new_disks_one_at_a_time_or_all_at_once() {
    for layout in [THREE, ONE] {
        let mut cluster = layout.start();
        let traffic = Traffic::start(&cluster);
        for name in cluster.names() {
            cluster.stop(name, Signal::TERM).exits(0);
            move_to_a_new_disk(&cluster, name);
            cluster.start_all();
            cluster.await_nodes("in_sync", &cluster.names());
            traffic.await_commit();
        }
        cluster.kill_all();
        cluster.names().iter().for_each(|name| move_to_a_new_disk(&cluster, name));
        cluster.start_all();
        traffic.assert_nothing_lost(&cluster);
    }
}

#[test]
fn restarts_with_a_client_that_stays_put_nobody_in_doubt() {
    let mut cluster = THREE.start();
    let traffic = Traffic::start(&cluster);
    for name in cluster.names() {
        cluster.kill(name);
        cluster.start_all();
        traffic.await_commit();
        cluster.kill_all();
        cluster.start_all();
    }
    traffic.assert_nothing_lost(&cluster);
    let logs = cluster.logs();
    assert!(!logs.contains("may have forgotten") && !logs.contains("commits were lost"), "{logs}");
}
