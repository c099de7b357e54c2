//! Data folders, backups, records and traces that the released build wrote.

use rustix::process::Signal;

use crate::harness::{Cluster, ONE, Process, THREE, eventually, numbered};
use crate::release;

#[track_caller]
fn submit(cluster: &Cluster, lines: &str) {
    let command = release::command(cluster, "submit client --session feed --timeout 60s");
    Process::spawn(command).write(lines).finish().exits(0);
}

/// Gives the lines. They fill several segments, snapshots and files of outputs.
fn fill(cluster: &mut Cluster) -> String {
    cluster.set("retain", 16 << 20);
    release::start_all(cluster, "");
    let mut lines = String::new();
    for round in 0..8 {
        lines += &format!("{}\n", round.to_string().repeat(100_000)).repeat(8);
        lines += &numbered(round * 100..round * 100 + 100);
        submit(cluster, &lines);
    }
    let has_snapshot = |name: &&str| !cluster.files(name, ".snap").is_empty();
    eventually("each has a snapshot", || cluster.names().iter().all(has_snapshot).then_some(()));
    lines
}

/// The session goes on where the released build left it.
#[track_caller]
fn assert_goes_on(cluster: &mut Cluster, lines: String) {
    cluster.start_all();
    cluster.assert_outputs(&lines);
    let lines = lines + "one more\n";
    cluster.run_with("submit --session feed", &lines).exits(0);
    cluster.kill_all();
    cluster.start_all();
    cluster.assert_outputs(lines);
    assert!(!cluster.logs().contains("put back"));
}

#[test]
fn its_data_folders_open_whole() {
    for (layout, signal) in [(ONE, Signal::KILL), (THREE, Signal::KILL), (THREE, Signal::TERM)] {
        let mut cluster = release::create(layout);
        let lines = fill(&mut cluster);
        let before = release::run(&cluster, "tail client").exits(0).stdout;
        cluster.names().iter().for_each(|name| drop(cluster.stop(name, signal)));
        assert_goes_on(&mut cluster, lines);
        assert!(cluster.run("tail").stdout.starts_with(&before), "positions have changed");
        cluster.kill_all();
        release::run(&cluster, "node a1 a1").exits(2).says("newer than this program");
    }
}

#[test]
fn its_backups_restore_and_so_do_the_folders_that_it_restored() {
    let mut cluster = release::create(THREE);
    let lines = fill(&mut cluster);
    release::run(&cluster, "backup init file").exits(0);
    cluster.kill_all();
    release::run(&cluster, "restore init file --into theirs").exits(0);
    cluster.adopt("theirs");
    assert_goes_on(&mut cluster, lines.clone());
    cluster.kill_all();
    cluster.operate("restore init file --into ours").exits(0);
    cluster.adopt("ours");
    assert_goes_on(&mut cluster, lines);
}

#[test]
fn its_records_replay() {
    let mut cluster = release::create(THREE);
    release::start_all(&mut cluster, "--record");
    submit(&cluster, &numbered(0..50));
    let victim = cluster.holder("sequencer");
    cluster.stop(&victim, Signal::TERM).exits(0);
    submit(&cluster, &numbered(0..100));
    for name in cluster.names().into_iter().filter(|name| *name != victim) {
        cluster.stop(name, Signal::TERM).exits(0);
    }
    let theirs = release::run(&cluster, "replay a1 a2 a3 --json --trace-out run").exits(0).json();
    for source in ["a1 a2 a3", "run"] {
        let ours = cluster.operate(&format!("replay {source} --json")).exits(0).json();
        for key in ["verdict", "steps", "elections", "commit"] {
            assert_eq!(ours[key], theirs[key], "{key} of {source}");
        }
    }
    cluster.operate("explore run --export page").exits(0);
}

#[test]
fn its_simulated_runs_replay() {
    let cluster = ONE.create();
    let mut alike = 0;
    for seed in 0..20 {
        let simulate = format!("simulate --seeds {seed}..{} --trace-out run", seed + 1);
        release::run(&cluster, &simulate).exits(0);
        let theirs = release::run(&cluster, "replay run --json").exits(0).json();
        let ours = cluster.operate("replay run --json").json();
        assert_eq!(ours["steps"], theirs["steps"], "seed {seed}");
        // The rules have changed since, and a run that meets a changed one goes another way.
        assert!(ours["verdict"] == "holds" || ours["verdict"] == "diverged", "seed {seed}: {ours}");
        alike += usize::from(
            ["verdict", "elections", "commit"].iter().all(|key| ours[key] == theirs[key]),
        );
        cluster.operate("explore run --export page").exits(0);
    }
    assert!(alike >= 15, "only {alike} of 20 go as they did");
}

#[test]
fn its_counterexamples_still_break_their_properties() {
    let cluster = ONE.create();
    let listed = release::run(&cluster, "check --list --json").exits(0).text();
    let models =
        listed.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let flawed: Vec<_> = models.filter(|model| model["flawed"] == true).collect();
    assert!(!flawed.is_empty());
    for model in flawed {
        let name = model["model"].as_str().unwrap();
        release::run(&cluster, &format!("check {name} --trace-out trace")).exits(1);
        if name == "forgotten-term" {
            // Its node stood in a term that its log had an entry of, so the model now starts earlier.
            cluster
                .operate("check --replay trace")
                .exits(2)
                .says("step 5")
                .says("no longer applies");
            continue;
        }
        cluster.operate("check --replay trace").exits(1);
        cluster.operate("explore trace --export page").exits(0);
    }
}
