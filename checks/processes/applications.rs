//! Users' applications on real nodes: settings, child processes and divergence.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{Cluster, Layout, ONE, Process, THREE, eventually};
use crate::operations::submit_past_compaction;

pub const EXAMPLE: &str = include_str!("../examples/accounts.py");

pub fn script(cluster: &Cluster, name: &str) -> PathBuf {
    cluster.host(name).join("accounts.py")
}

/// Each node has its own copy of the example, and notes its child's process id.
pub fn accounts(layout: Layout, app_timeout: &str) -> Cluster {
    let mut cluster = layout.create_with(&["--app", "accounts"]);
    for name in cluster.names() {
        let script = script(&cluster, name);
        fs::write(&script, EXAMPLE).unwrap();
        let run = r#"echo $$ > "$0.pid"; exec python3 "$0""#;
        let words = ["--app-timeout", app_timeout, "--", "sh", "-c", run, script.to_str().unwrap()];
        cluster.node_arguments.insert(name, words.map(String::from).into());
    }
    cluster
}

fn child(cluster: &Cluster, name: &str) -> Pid {
    let path = script(cluster, name).with_extension("py.pid");
    eventually("the child has started", || {
        Pid::from_raw(fs::read_to_string(&path).ok()?.trim().parse().ok()?)
    })
}

/// An orphan that has ended stays listed until it is reaped.
fn await_gone(child: Pid) {
    eventually("the child has ended", || {
        let mut ps = std::process::Command::new("ps");
        let state =
            ps.args(["-o", "stat=", "-p", &child.as_raw_pid().to_string()]).output().unwrap();
        matches!(state.stdout.trim_ascii().first(), None | Some(b'Z')).then_some(())
    });
}

pub fn balances(counts: std::ops::RangeInclusive<usize>) -> String {
    counts.map(|count| format!("alice {count}\n")).collect()
}

pub fn deposit(cluster: &Cluster, count: usize) {
    cluster.run_with("submit --timeout 60s", "alice 1\n".repeat(count)).exits(0);
}

#[test]
fn a_child_that_crashes_or_hangs_is_started_again_and_skips_nothing() {
    let mut cluster = accounts(THREE, "2s").started();
    deposit(&cluster, 10);
    for (role, signal) in [("processor", Signal::KILL), ("sequencer", Signal::STOP)] {
        let victim = child(&cluster, &cluster.holder(role));
        kill_process(victim, signal).unwrap();
        deposit(&cluster, 10);
        await_gone(victim);
        cluster.start_all();
    }
    cluster.assert_outputs(balances(1..=30));
    for name in cluster.names() {
        cluster.stop(name, Signal::TERM).exits(0);
    }
}

#[test]
fn a_message_that_always_fails_waits_until_the_program_is_mended() {
    let cluster = accounts(ONE, "60s");
    fs::write(script(&cluster, "a1"), EXAMPLE.replace("except ValueError", "except KeyError"))
        .unwrap();
    let cluster = cluster.started();
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write("alice 1\npoison\nalice 1\n");
    let failures = || cluster.node("a1").stderr().matches("the child process ended").count();
    eventually("it has failed twice", || (failures() >= 2).then_some(()));
    fs::write(script(&cluster, "a1"), EXAMPLE).unwrap();
    submit.finish().exits(0).says("rejected: write NAME AMOUNT");
    cluster.assert_outputs(balances(1..=2));
}

#[test]
fn even_a_frozen_child_ends_with_its_node() {
    let mut cluster = accounts(ONE, "60s").started();
    let child = child(&cluster, "a1");
    kill_process(child, Signal::STOP).unwrap();
    cluster.kill("a1");
    await_gone(child);
}

#[test]
fn a_node_that_diverges_is_named_and_serves_nothing_until_mended() {
    let mut cluster = accounts(THREE, "60s");
    let wrong = EXAMPLE.replace("{name} {balance}", "{name} {balance + (balance == 6)}");
    fs::write(script(&cluster, "a3"), wrong).unwrap();
    cluster.start_all();
    let indexes = cluster.run_with("submit", "alice 1\n".repeat(9)).exits(0).labels();
    let entry: u64 = indexes[5].parse().unwrap();
    let named = json!([{"node": "a3", "first": entry, "last": entry, "outvoted": true}]);
    cluster.await_status("a3 is named", |it| it["diverged"] == named);
    cluster.run("status").says(&format!("a3 diverged from the majority at entry {entry}"));
    cluster.run("tail --node a3").exits(1).says("differ from the majority's");
    cluster.await_status("it stands aside", |it| it["in_sync"] == json!(["a1", "a2"]));
    assert_eq!(cluster.run("tail").exits(0).bodies(), balances(1..=9).as_bytes());

    cluster.stop("a3", Signal::TERM);
    fs::write(script(&cluster, "a3"), EXAMPLE).unwrap();
    cluster.start_all();
    cluster.await_status("none is named", |it| it["diverged"] == json!([]));
    cluster.assert_outputs(balances(1..=9));
}

#[test]
fn a_takeover_never_starts_from_a_survivor_that_has_diverged() {
    let mut cluster = accounts(Layout(crate::harness::FIVE.0, &[]), "60s");
    fs::write(script(&cluster, "c1"), EXAMPLE.replace("{name} {balance}", "{name} 0")).unwrap();
    cluster.start_all();
    deposit(&cluster, 3);
    cluster.await_status("c1 is outvoted", |it| it["diverged"][0]["outvoted"] == true);
    cluster.await_nodes("in_sync", &["a1", "a2", "b1", "b2"]);
    ["a1", "a2", "b1", "b2"].into_iter().for_each(|name| cluster.kill(name));
    cluster.await_status("there is no sequencer", |status| status["sequencer"].is_null());
    cluster.operate("takeover init").exits(1).says("applications have diverged");

    cluster.start("b2");
    cluster.operate_until_done("takeover init --confirm-lost a1,a2,b1 --into new");
    ["b2", "c1"].into_iter().for_each(|name| drop(cluster.await_end(name)));
    cluster.adopt("new");
    fs::write(script(&cluster, "c1"), EXAMPLE).unwrap();
    cluster.start_all();
    cluster.assert_outputs(balances(1..=3));
}

#[test]
fn a_peers_snapshot_does_not_hide_that_a_node_has_diverged() {
    let mut cluster = accounts(THREE, "60s");
    cluster.set("retain", 8 << 20);
    cluster.start_all();
    // The second run's entries tell each journal that the first's have committed.
    for (count, total) in [(8, 8), (1, 9)] {
        deposit(&cluster, count);
        cluster.assert_outputs(balances(1..=total));
    }
    cluster.kill("a3");
    submit_past_compaction(&cluster, &["a1", "a2"]);
    cluster.await_unlinked("a3");

    fs::write(script(&cluster, "a3"), EXAMPLE.replace("{name} {balance}", "{name} 0")).unwrap();
    cluster.start_all();
    cluster.await_status("a3 is outvoted", |it| it["diverged"][0]["outvoted"] == true);
    let log = cluster.stop("a3", Signal::TERM).stderr;
    assert!(!log.contains("restored a peer's snapshot"), "{log}");

    fs::write(script(&cluster, "a3"), EXAMPLE).unwrap();
    cluster.start_all();
    cluster.await_nodes("in_sync", &cluster.names());
    cluster.assert_outputs(balances(1..=9));
}

#[test]
fn the_sequencer_answers_for_a_processor_that_has_diverged() {
    let layout = Layout(&[("a1", "a"), ("a2", "a"), ("b1", "b")], &["--min-sites", "2"]);
    let mut cluster = accounts(layout, "60s");
    fs::write(script(&cluster, "b1"), EXAMPLE.replace("return b\"ok\"", "return b\"no\"")).unwrap();
    cluster.start_all();
    deposit(&cluster, 1);
    cluster.await_status("b1 is outvoted", |it| it["diverged"][0]["outvoted"] == true);
    cluster.run_with("submit --timeout 60s", "alice 1\n").exits(0).says("\tok");
    cluster.spawn("tail --follow").await_lines(2);
    assert_eq!(cluster.run("tail").exits(0).bodies(), balances(1..=2).as_bytes());
}

#[test]
fn an_application_that_reads_a_clock_is_caught_on_every_node() {
    let cluster = accounts(THREE, "60s");
    for name in cluster.names() {
        let stamped = EXAMPLE.replace("{name} {balance}", "{name} {__import__('time').time_ns()}");
        fs::write(script(&cluster, name), stamped).unwrap();
    }
    let cluster = cluster.started();
    deposit(&cluster, 1);
    cluster.await_status("all are named", |it| it["diverged"].as_array().unwrap().len() == 3);
    cluster.run("status").says("is not deterministic");
}

#[test]
fn limits_change_by_a_rolling_restart_and_a_replay_gives_the_same_outputs() {
    let order = |id: usize| format!("1,1,{id},50,100,1\n");
    let mut cluster = THREE.create_with(&["--app", "risk"]);
    for name in cluster.names() {
        cluster.edit_file(name, "[app_settings]", "[app_settings]\nmax_shares = 10");
    }
    cluster.start_all();
    cluster.run_with("submit", order(1)).exits(0).says("over the limit of 10");

    let in_force = |limit: u64| move |it: &Value| it["app_settings"]["max_shares"] == limit;
    let restart_with_more = |cluster: &mut Cluster, name| {
        cluster.stop(name, Signal::TERM);
        cluster.edit_file(name, "max_shares = 10", "max_shares = 60");
        cluster.start_all();
    };
    restart_with_more(&mut cluster, "a3");
    cluster.operate("switchover a3 --to a3").exits(0);
    cluster.run_with("submit", order(2)).exits(0).says("over the limit of 10");
    cluster.run("status").says("the app_settings of a3 are not those in force");

    restart_with_more(&mut cluster, "a1");
    restart_with_more(&mut cluster, "a2");
    cluster.await_status("the new limit is in force", in_force(60));
    cluster.run_with("submit", order(3)).exits(0).says("ok");
    cluster.kill_all();
    cluster.start_all();
    cluster.assert_outputs(order(3));
}

#[test]
fn a_wrong_application_or_setting_is_refused_at_the_start() {
    let refusal = |cluster: &Cluster, more: &[&str]| {
        let mut node = cluster.node_command("a1");
        node.args(more);
        Process::spawn(node).finish().exits(2)
    };
    let own = ONE.create_with(&["--app", "rsik"]);
    refusal(&own, &[]).says("not built in").says("log, risk, matching");
    refusal(&own, &["--", "/no/such/program"]).says("cannot run /no/such/program");
    let risk = ONE.create_with(&["--app", "risk"]);
    refusal(&risk, &["--", "cat"]).says("takes no command");
    risk.edit_file("a1", "[app_settings]", "[app_settings]\nmax_share = 10");
    refusal(&risk, &[]).says("app_settings").says("unknown field `max_share`");
}
