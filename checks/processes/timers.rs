//! The context and the timers of an application, on real nodes.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::harness::{Cluster, FIVE, Layout, ONE, THREE, eventually};

pub const EXAMPLE: &str = include_str!("../examples/reminders.py");

fn script(cluster: &Cluster, name: &str) -> PathBuf {
    cluster.host(name).join("reminders.py")
}

pub fn running(program: &str, layout: Layout, more: &[&str]) -> Cluster {
    let mut cluster = layout.create_with(&[&["--app", "reminders"], more].concat());
    for name in cluster.names() {
        let script = script(&cluster, name);
        fs::write(&script, program).unwrap();
        let words = ["--app-timeout", "10m", "--", "python3", script.to_str().unwrap()];
        cluster.node_arguments.insert(name, words.map(String::from).into());
    }
    cluster
}

/// The example, with `line` at the start of `fire` or `apply`.
fn with_line(function: &str, line: &str) -> String {
    let head = EXAMPLE.lines().find(|it| it.starts_with(&format!("def {function}("))).unwrap();
    format!("import os, time\n{}", EXAMPLE.replace(head, &format!("{head}\n    {line}")))
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64
}

/// The time and the id in each output of a topic.
fn read(cluster: &Cluster, topic: &str) -> Vec<(u64, String)> {
    let bodies = cluster.run(&format!("tail --timeout 60s --topic {topic}")).exits(0).bodies();
    let parse = |(id, time): (&str, &str)| (time.parse().unwrap(), id.into());
    str::from_utf8(&bodies).unwrap().lines().map(|it| parse(it.split_once(' ').unwrap())).collect()
}

fn await_fired(cluster: &Cluster, count: usize) {
    cluster.spawn("tail --follow --topic due/").await_lines(count);
}

/// Each timer that was set has fired once, in order, and not before its time.
#[track_caller]
fn assert_all_fired(cluster: &Cluster) {
    let mut set = read(cluster, "set/");
    set.retain(|(_, id)| id != "dropped");
    set.sort();
    await_fired(cluster, set.len());
    let fired = read(cluster, "due/");
    assert!(set.iter().map(|it| &it.1).eq(fired.iter().map(|it| &it.1)), "{set:?} {fired:?}");
    assert!(set.iter().zip(&fired).all(|(due, at)| due.0 <= at.0 && at.0 <= now()));
    assert!(fired.is_sorted_by_key(|it| it.0));
    cluster.assert_outputs(cluster.run("tail").exits(0).bodies());
}

#[test]
fn the_context_has_the_index_the_time_and_the_sender() {
    let cluster = running(EXAMPLE, ONE, &[]).started();
    let before = now();
    let submitted = cluster.run_with("submit", "in a 0\n").exits(0);
    assert_eq!(submitted.bodies(), format!("ok {} default\n", submitted.labels()[0]).as_bytes());
    assert!((before - 1_000_000..now() + 1_000_000).contains(&read(&cluster, "set/")[0].0));
    assert_all_fired(&cluster);
}

#[test]
fn timers_fire_once_and_in_order_through_a_snapshot_a_failover_and_a_restart_of_all() {
    let mut cluster = running(EXAMPLE, THREE, &[]).started();
    let lines: String = (0..400).map(|id| format!("in {id} {}\n", 500 + id * 37 % 5000)).collect();
    cluster.run_with("submit", lines + "in dropped 3000\ndrop dropped\n").exits(0);
    cluster.operate_until_done("snapshot init");
    await_fired(&cluster, 20);
    cluster.kill(&cluster.holder("sequencer"));
    await_fired(&cluster, 150);
    cluster.kill_all();
    cluster.start_all();
    assert_all_fired(&cluster);
}

#[test]
fn timers_fire_though_a_member_has_been_down_since_the_others_started() {
    let mut cluster = running(EXAMPLE, THREE, &[]).started();
    cluster.run_with("submit", "in first 0\n").exits(0);
    assert_all_fired(&cluster);
    cluster.kill_all();
    cluster.start("a1");
    cluster.start("a2");
    cluster.run_with("submit --timeout 60s", "in a 10\n").exits(0);
    assert_all_fired(&cluster);
}

#[test]
fn timers_fire_while_the_sequencers_application_is_held_up() {
    let wait = "while os.path.exists(sys.argv[0] + '.hold'): time.sleep(0.01)";
    let cluster = running(&with_line("apply", wait), FIVE, &[]).started();
    let status = cluster.await_status("the roles are split", |it| {
        it["can_commit"] == true && it["sequencer"] != it["processor"]
    });
    let hold = script(&cluster, status["sequencer"].as_str().unwrap()).with_extension("py.hold");
    fs::write(&hold, "").unwrap();
    let lines: String = (0..50).map(|id| format!("in {id} 300\n")).collect();
    cluster.run_with("submit --timeout 60s", lines).exits(0);
    await_fired(&cluster, 50);
    fs::remove_file(hold).unwrap();
    assert_all_fired(&cluster);
}

#[test]
fn a_stage_has_timers_and_knows_who_sent_to_the_first() {
    let upstream = ONE.start();
    let program = with_line("apply", "output('from/', f\"{context['sender']} 0\")");
    let folder = upstream.client_folder();
    let mut stage = running(&program, THREE, &["--upstream", folder.to_str().unwrap()]).started();
    upstream.run_with("submit", "in a 10\nin b 1500\n").exits(0);
    await_fired(&stage, 1);
    stage.kill(&stage.holder("sequencer"));
    await_fired(&stage, 2);
    assert_all_fired(&stage);
    assert_eq!(read(&stage, "from/"), [(0, "default".into()), (0, "default".into())]);
}

#[test]
fn a_timer_on_which_the_application_fails_can_be_skipped() {
    let cluster = running(&with_line("fire", "assert name != 'bad'"), ONE, &[]).started();
    cluster.run_with("submit", "in bad 200\nin good 400\n").exits(0);
    let index = eventually("it fails", || {
        let status = cluster.run("status").text();
        let (_, rest) = status.split_once("failed at entry ")?;
        Some(rest.split_once(':')?.0.to_owned())
    });
    cluster.operate_until_done(&format!("skip init {index}"));
    await_fired(&cluster, 1);
    assert_eq!(read(&cluster, "due/").into_iter().map(|it| it.1).collect::<Vec<_>>(), ["good"]);
}

#[test]
fn a_backup_keeps_timers_and_topics() {
    let mut cluster = running(EXAMPLE, ONE, &[]).started();
    let delay = Duration::from_secs(3).as_millis();
    cluster.run_with("submit", format!("in late {delay}\nsay news hello\n")).exits(0);
    cluster.operate("backup init file").exits(0);
    cluster.kill_all();
    cluster.operate("restore init file --into new").exits(0);
    cluster.adopt("new");
    for name in cluster.names() {
        fs::write(script(&cluster, name), EXAMPLE).unwrap();
    }
    cluster.start_all();
    assert_all_fired(&cluster);
    assert_eq!(read(&cluster, "due/").len(), 1);
    assert_eq!(cluster.run("tail --topic news").exits(0).bodies(), b"hello\n");
}
