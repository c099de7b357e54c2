//! Real runs are recorded, and the core takes them again with the same effects.

use std::fs;
use std::path::{Path, PathBuf};

use diarchy::models::TraceFile;
use diarchy::server::{RecordFile, Turn, record_files};
use rustix::process::Signal;

use crate::harness::{Cluster, FIVE, Finished, Layout, ONE, Process, THREE, diarchy, numbered};

const LIMIT: u64 = 16 << 20;

fn recording(layout: Layout) -> Cluster {
    let mut cluster = layout.create();
    for name in cluster.names() {
        cluster.node_arguments.insert(name, vec!["--record".into(), "--record-limit=16".into()]);
    }
    cluster.start_all();
    cluster
}

fn stop_all(cluster: &mut Cluster) {
    for name in cluster.names() {
        cluster.stop(name, Signal::TERM).exits(0);
    }
}

fn replay<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>, arguments: &[&str]) -> Finished {
    let mut command = diarchy(["replay"]);
    command.args(arguments).args(paths.into_iter().map(|path| path.as_ref().to_owned()));
    Process::spawn(command).finish()
}

fn hosts(cluster: &Cluster) -> Vec<PathBuf> {
    cluster.names().iter().map(|name| cluster.host(name)).collect()
}

fn files(cluster: &Cluster, name: &str) -> Vec<(u64, PathBuf)> {
    record_files(&cluster.host(name).join("record").join(name)).unwrap()
}

fn rewrite(path: &Path, change: impl Fn(&mut RecordFile)) {
    let mut file = RecordFile::read(path).unwrap().unwrap();
    change(&mut file);
    let turns = file.turns.iter().flat_map(Turn::encode);
    fs::write(path, file.head.encode().into_iter().chain(turns).collect::<Vec<_>>()).unwrap();
}

#[test]
fn a_real_failover_replays_with_identical_effects() {
    let mut cluster = recording(FIVE);
    let mut submit = cluster.spawn("submit --timeout 60s");
    let victim = cluster.holder("sequencer");
    submit.write(numbered(0..300)).await_lines(100);
    cluster.kill(&victim);
    let submitted = submit.write(numbered(300..600)).finish().exits(0);
    cluster.start_all();
    cluster.assert_outputs(numbered(0..600));
    stop_all(&mut cluster);

    let trace = cluster.client_folder().join("run.json");
    let report = replay(hosts(&cluster), &["--json", "--trace-out", trace.to_str().unwrap()]);
    let report = report.exits(0).json();
    assert_eq!(report["verdict"], "holds");
    assert!(report["elections"].as_u64().unwrap() >= 2, "{report}");
    let last: u64 = submitted.labels().last().unwrap().parse().unwrap();
    assert!(report["commit"].as_u64().unwrap() >= last, "{report}");
    for node in report["nodes"].as_array().unwrap() {
        assert_eq!(node["stretches"], 1 + u64::from(node["name"] == victim.as_str()), "{report}");
    }

    let TraceFile::Run(run) = TraceFile::read(&trace).unwrap() else { panic!("it is no run") };
    let sentences: Vec<_> = run.narrate().unwrap().map(|told| told.step.sentence()).collect();
    assert!(sentences.iter().any(|it| it.contains("becomes sequencer of term")));
    assert_eq!(replay([&trace], &["--json"]).exits(0).json()["steps"], report["steps"]);

    // Any host may be missing, and the clocks of the rest may be far apart.
    replay(&hosts(&cluster)[1..], &[]).exits(0).says("a1: no record");
    for (hours, name) in (0..).zip(cluster.names()) {
        for (_, path) in files(&cluster, name) {
            rewrite(&path, |file| {
                file.head.time += hours * 3_600_000_000;
                file.turns.iter_mut().for_each(|turn| turn.time += hours * 3_600_000_000);
            });
        }
    }
    replay(hosts(&cluster), &[]).exits(0).says("all 8 safety properties hold");
}

#[test]
fn the_record_keeps_to_its_limit_and_still_replays() {
    let mut cluster = recording(THREE);
    let lines = format!("{}\n", "x".repeat(500_000)).repeat(8);
    for round in 0..5 {
        cluster.run_with("submit --timeout 60s", &lines).exits(0);
        if round == 3 {
            cluster.kill_all();
            cluster.start_all();
        }
    }
    cluster.kill_all();

    for name in cluster.names() {
        let files = files(&cluster, name);
        let size: u64 = files.iter().map(|(_, path)| path.metadata().unwrap().len()).sum();
        assert!(size <= LIMIT, "{name} keeps {size} bytes");
    }
    assert!(
        cluster.names().iter().any(|name| files(&cluster, name)[0].0 > 0),
        "nothing was dropped"
    );
    let report = replay(hosts(&cluster), &["--json"]).exits(0).json();
    assert!(report["commit"].as_u64().unwrap() >= 32, "{report}");
}

#[test]
fn a_record_that_is_torn_altered_or_foreign_is_named() {
    let mut cluster = recording(ONE);
    cluster.run_with("submit", numbered(0..10)).exits(0);
    stop_all(&mut cluster);
    let (host, (_, path)) = (cluster.host("a1"), files(&cluster, "a1").remove(0));
    let whole = fs::read(&path).unwrap();

    fs::write(&path, &whole[..whole.len() - 3]).unwrap();
    replay([&host], &[]).exits(0).says("cut short or damaged");

    rewrite(&path, |file| file.turns[1].steps[0].1 ^= 1);
    let trace = cluster.path("diverged.json");
    replay([&host], &["--trace-out", trace.to_str().unwrap()])
        .exits(1)
        .says("OTHER EFFECTS at step");
    replay([&trace], &[]).exits(1).says("the core did not do what the record of a1 says");

    fs::write(&path, &whole).unwrap();
    replay([&host, &host], &[]).exits(2).says("both records of node a1");
    replay([cluster.client_folder()], &[]).exits(2).says("diarchy node --record");

    fs::write(&path, "a shopping list").unwrap();
    replay([&host], &[]).exits(2).says("is not a node's record");
}
