//! A changed application never changes what was served, and can still be upgraded.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::applications::{EXAMPLE, accounts, balances, deposit, script};
use crate::harness::{Cluster, ONE, THREE, eventually};

/// Its outputs differ from the third deposit on.
fn changed() -> String {
    EXAMPLE.replace("{name} {balance}", "{name} {balance if balance < 3 else balance * 100}")
}

fn restart_with(cluster: &mut Cluster, name: &str, program: &str) {
    cluster.stop(name, Signal::TERM).exits(0);
    fs::write(script(cluster, name), program).unwrap();
    cluster.start(name);
}

/// Makes five deposits, and gives the entry of the third.
fn five_deposits(cluster: &Cluster) -> u64 {
    cluster.run_with("submit", "alice 1\n".repeat(5)).exits(0).labels()[2].parse().unwrap()
}

/// Exactly these nodes have stopped their applications, all at this entry.
#[track_caller]
fn await_stopped(cluster: &Cluster, names: &[&str], entry: u64) -> Value {
    let stopped = |name| json!({"node": name, "first": entry, "last": entry, "outvoted": true});
    let named = Value::from_iter(names.iter().map(stopped));
    cluster.await_status(&format!("{named} is named"), |it| it["diverged"] == named)
}

/// A kill loses the last few milliseconds of a node's checksums, so this waits for a later write.
fn await_checksums_written(cluster: &Cluster) {
    let size =
        |name| cluster.files(name, ".sum").iter().map(|it| it.metadata().unwrap().len()).sum();
    let before: Vec<u64> = cluster.names().into_iter().map(size).collect();
    eventually("every node has written its checksums", || {
        cluster.run_with("submit", "no deposit\n").exits(0);
        let mut sizes = cluster.names().into_iter().zip(&before);
        sizes.all(|(name, before)| size(name) > before + 200).then_some(())
    });
}

fn all_change_at_once(signal: Signal, program: &str, prepare: impl Fn(&Cluster)) {
    let mut cluster = accounts(THREE, "60s").started();
    prepare(&cluster);
    let entry = five_deposits(&cluster);
    cluster.assert_outputs(balances(1..=5));
    if signal == Signal::KILL {
        await_checksums_written(&cluster);
    }
    for name in cluster.names() {
        cluster.stop(name, signal);
        fs::write(script(&cluster, name), program).unwrap();
    }
    cluster.names().into_iter().for_each(|name| cluster.start(name));
    await_stopped(&cluster, &cluster.names(), entry);
    let place = format!("at entry {entry}");
    cluster.run("status").exits(1).says(&place).says("Start it with the program that gave those");
    assert_eq!(cluster.run("tail").exits(1).says(&place).stdout, b"");
    cluster.operate("snapshot init").exits(1).says(&place);
    assert!(cluster.node("a1").stderr().contains(&format!("has stopped {place}")));

    cluster.kill_all();
    cluster.names().into_iter().for_each(|it| fs::write(script(&cluster, it), EXAMPLE).unwrap());
    cluster.start_all();
    deposit(&cluster, 1);
    cluster.assert_outputs(balances(1..=6));
}

#[test]
fn other_outputs_after_a_kill_stop_the_application_until_the_old_program_is_back() {
    all_change_at_once(Signal::KILL, &changed(), |_| {});
}

#[test]
fn so_do_other_replies_after_a_snapshot_and_a_clean_stop() {
    let program = EXAMPLE.replace("return b\"ok\"", "return b\"ok\" * (1 + (balance > 2))");
    all_change_at_once(Signal::TERM, &program, |cluster| {
        cluster.run_with("submit", "no deposit\n").exits(0);
        cluster.operate("snapshot init").exits(0);
    });
}

#[test]
fn nodes_that_are_changed_one_by_one_do_not_outvote_the_last() {
    let mut cluster = accounts(THREE, "60s").started();
    let entry = five_deposits(&cluster);
    cluster.assert_outputs(balances(1..=5));
    for changed_so_far in [&["a1"][..], &["a1", "a2"]] {
        restart_with(&mut cluster, changed_so_far.last().unwrap(), &changed());
        await_stopped(&cluster, changed_so_far, entry);
    }
    deposit(&cluster, 1);
    assert_eq!(cluster.run("tail --timeout 60s").exits(0).bodies(), balances(1..=6).as_bytes());
}

fn replace(cluster: &mut Cluster, name: &'static str, program: &str) {
    cluster.stop(name, Signal::TERM).exits(0);
    cluster.operate_until_done(&format!("member replace init {name}"));
    cluster.deploy(name, cluster.address(name));
    fs::write(script(cluster, name), program).unwrap();
    cluster.start(name);
    cluster.await_nodes("voters", &cluster.names());
}

#[test]
fn nor_do_replacements_that_replay_the_log_with_another_program() {
    let mut cluster = accounts(THREE, "60s").started();
    let entry = five_deposits(&cluster);
    // Nobody reads an output, so it is only the old majority that counts.
    cluster.await_steady(std::time::Duration::from_millis(500), |_| true);
    for replaced in [&["a1"][..], &["a1", "a2"]] {
        replace(&mut cluster, replaced.last().unwrap(), &changed());
        await_stopped(&cluster, replaced, entry);
    }
    assert_eq!(cluster.run("tail --timeout 60s").exits(0).bodies(), balances(1..=5).as_bytes());

    // They remember it when the last that served it has gone.
    cluster.kill_all();
    ["a1", "a2"].into_iter().for_each(|name| cluster.start(name));
    let are_stopped = |it: &Value| it["diverged"][1]["outvoted"] == true;
    cluster.await_status("both have stopped", are_stopped);
    cluster.run("tail --node a1").exits(1);
}

#[test]
fn outputs_that_were_read_stand_against_a_majority_that_was_not() {
    let mut cluster = accounts(crate::harness::Layout(THREE.0, &["--timeout=2s"]), "60s");
    cluster.set("classic_layout", true);
    for name in ["a2", "a3"] {
        fs::write(script(&cluster, name), changed()).unwrap();
    }
    cluster.start_all();
    cluster.switch_over("a1");
    let reader = cluster.spawn("tail --follow");
    deposit(&cluster, 2);
    reader.await_lines(2);
    let entry = cluster.run_with("submit", "alice 1\n").exits(0).labels()[0].parse().unwrap();
    await_stopped(&cluster, &["a2", "a3"], entry);
    assert_eq!(cluster.run("tail").exits(0).bodies(), balances(1..=3).as_bytes());
}

#[test]
fn a_folder_without_checksums_is_held_to_its_stored_outputs() {
    let mut cluster = accounts(ONE, "60s").started();
    let entry = five_deposits(&cluster);
    let bulk = format!("{} 1\n", "x".repeat(16 << 10)).repeat(50);
    cluster.run_with("submit", bulk).exits(0);
    let served = cluster.run("tail").exits(0).stdout;
    cluster.stop("a1", Signal::TERM).exits(0);
    cluster.files("a1", ".sum").into_iter().for_each(|path| fs::remove_file(path).unwrap());
    fs::write(script(&cluster, "a1"), changed()).unwrap();
    cluster.start("a1");
    await_stopped(&cluster, &["a1"], entry);
    restart_with(&mut cluster, "a1", &changed());
    await_stopped(&cluster, &["a1"], entry);
    restart_with(&mut cluster, "a1", EXAMPLE);
    assert!(cluster.run("tail --timeout 60s").exits(0).stdout == served);
}

#[test]
fn emptying_the_checksums_accepts_other_outputs() {
    let mut cluster = accounts(ONE, "60s").started();
    let entry = five_deposits(&cluster);
    restart_with(&mut cluster, "a1", &changed());
    await_stopped(&cluster, &["a1"], entry);
    cluster.stop("a1", Signal::TERM).exits(0);
    cluster.files("a1", ".sum").into_iter().for_each(|path| fs::write(path, "").unwrap());
    cluster.start("a1");
    cluster.assert_outputs(balances(1..=2) + "alice 300\nalice 400\nalice 500\n");
}

#[test]
fn an_application_is_upgraded_as_the_runbook_says() {
    let mut cluster = accounts(THREE, "60s").started();
    five_deposits(&cluster);
    cluster.operate("snapshot client").exits(2).says("node.key");
    cluster.operate("snapshot init").exits(0).says("on a1, a2, a3.");
    for name in cluster.names() {
        restart_with(&mut cluster, name, &changed());
        cluster.await_status("all are up", |it| it["survivable_failures"] == 1);
    }
    deposit(&cluster, 1);
    // A newcomer is given the snapshot, though the old entries are still on disk.
    replace(&mut cluster, "a3", &changed());
    cluster.assert_outputs(balances(1..=5) + "alice 600\n");
    assert_eq!(cluster.run("status --json").json()["diverged"], json!([]));
    cluster.kill("a2");
    cluster.operate("snapshot init").exits(0).says("earlier entries: a2");
}
