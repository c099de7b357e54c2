//! Standard error is a pipe that nobody reads.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::process::Signal;

use super::{under, with_child_that_first_runs};
use crate::harness::{Cluster, ONE, Process, THREE, eventually};
use crate::status::await_condition;

struct FullPipe {
    path: String,
    pipe: File,
}

impl FullPipe {
    fn new(cluster: &Cluster) -> Self {
        let path = cluster.path("log").to_str().unwrap().to_owned();
        rustix::fs::mkfifoat(CWD, &path, Mode::RWXU).unwrap();
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut pipe = File::from(rustix::fs::open(&path, flags, Mode::empty()).unwrap());
        while pipe.write(&[b'\n'; 4096]).is_ok() {}
        Self { path, pipe }
    }

    fn behind(&self, command: &Command) -> Command {
        under(&["sh", "-c", r#"exec "$@" 2> "$0""#, &self.path], command)
    }
}

#[test]
fn nodes_elect_commit_and_exit() {
    let mut cluster = THREE.create();
    let pipe = FullPipe::new(&cluster);
    for name in cluster.names() {
        cluster.start_with(name, pipe.behind(&cluster.node_command(name)));
    }
    let first = cluster.holder("sequencer");
    cluster.await_nodes("in_sync", &cluster.names());
    cluster.kill(&first);
    cluster.run_with("submit --timeout 60s", "one\n").exits(0);
    cluster.assert_outputs("one\n");
    let second = cluster.holder("sequencer");
    Process::spawn(pipe.behind(&cluster.node_command(&second))).await_end().exits(2);
    cluster.stop(&second, Signal::TERM).exits(0);
}

#[test]
fn a_child_that_logs_goes_on_and_every_line_is_written_or_counted() {
    const LINES: usize = 30_000;
    let line = "chatter".repeat(14);
    let mut cluster = with_child_that_first_runs(&format!("yes {line} | head -n {LINES} >&2"));
    let mut pipe = FullPipe::new(&cluster);
    cluster.start_with("a1", pipe.behind(&cluster.node_command("a1")));
    cluster.run_with("submit --timeout 60s", "alice 1\n").exits(0);
    await_condition(&cluster, "a1", "log_blocked");

    let mut log = Vec::new();
    let (written, dropped) = eventually("the gap is told of", || {
        let _ = pipe.pipe.read_to_end(&mut log);
        let text = str::from_utf8(&log).ok()?;
        let (count, _) = text.lines().find_map(|it| it.split_once(" lines were dropped"))?;
        Some((text.matches(&line).count(), count.parse::<usize>().unwrap()))
    });
    // The node's own few lines are dropped too.
    assert!((LINES..LINES + 30).contains(&(written + dropped)), "{written} and {dropped}");
    cluster.await_status("all is well", |status| status["warnings"] == serde_json::json!([]));
}

#[test]
fn elect_runs_its_program_frees_the_lease_and_exits() {
    let cluster = ONE.start();
    let pipe = FullPipe::new(&cluster);
    for (program, code) in [("true", 0), ("no-such-program", 2)] {
        let elect = cluster.command(&format!("elect grid --ttl 10m -- {program}"));
        Process::spawn(pipe.behind(&elect)).await_end().exits(code);
        cluster.run("leases grid").exits(1);
    }
}
