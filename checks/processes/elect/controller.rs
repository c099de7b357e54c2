//! Starts controllers, and reads what they have done.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use rustix::process::Pid;
use serde_json::Value;

use crate::harness::{Cluster, Process, diarchy, eventually};

/// Appends `TOKEN PID` to the file `acts`, again and again, from a grandchild that ignores SIGTERM.
/// It ends by itself once the test has removed the folder.
pub const STUBBORN: &str = r#"sh -c 'trap "" TERM
    while echo "$DIARCHY_TOKEN $$" >> acts; do sleep 0.02; done' & wait"#;

/// `elect` for the lease `grid`, in a process group of its own, and working in the client folder.
pub fn elect_through(cluster: &Cluster, folder: &Path, flags: &str, script: &str) -> Command {
    let mut command = diarchy(["elect".as_ref(), folder.as_os_str(), "grid".as_ref()]);
    command.args(flags.split_whitespace()).args(["--", "sh", "-c", script]);
    command.current_dir(cluster.client_folder()).process_group(0);
    command
}

pub fn elect(cluster: &Cluster, flags: &str, script: &str) -> Process {
    Process::spawn(elect_through(cluster, &cluster.client_folder(), flags, script))
}

pub fn file(cluster: &Cluster, name: &str) -> PathBuf {
    cluster.client_folder().join(name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Act {
    pub token: u64,
    pub process: Pid,
}

/// One for each run of like lines in `acts`.
pub fn tenures(cluster: &Cluster) -> Vec<Act> {
    let text = fs::read_to_string(file(cluster, "acts")).unwrap_or_default();
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).dedup();
    let act = |line: &str| {
        let (token, process) = line.split_once(' ').unwrap();
        let process = Pid::from_raw(process.parse().unwrap()).unwrap();
        Act { token: token.parse().unwrap(), process }
    };
    lines.map(act).collect()
}

/// The latest tenure, once its token is above `token`. No two tenures so far may have overlapped.
#[track_caller]
pub fn await_tenure_after(cluster: &Cluster, token: u64) -> Act {
    eventually(&format!("a controller acts with a token above {token}"), || {
        let tenures = tenures(cluster);
        assert!(tenures.is_sorted_by(|a, b| a.token < b.token), "they overlap: {tenures:?}");
        tenures.last().copied().filter(|act| act.token > token)
    })
}

/// The fields of `/proc/PID/stat` after the name: state, parent, group, session.
pub fn stat(process: Pid) -> Option<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(stat.rsplit(')').next()?.split_whitespace().take(4).map(String::from).collect())
}

pub fn is_running(process: Pid) -> bool {
    stat(process).is_some_and(|fields| fields[0] != "Z")
}

#[track_caller]
pub fn await_gone(process: Pid) {
    eventually("the program has gone", || (!is_running(process)).then_some(()));
}

/// The child of this `elect` that is its watchdog.
pub fn watchdog(elect: &Process) -> Option<Pid> {
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    let mut processes = names.filter_map(|name| Pid::from_raw(name.to_str()?.parse().ok()?));
    processes.find(|&process| {
        let words = || fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
        stat(process).is_some_and(|fields| fields[1] == elect.child.id().to_string())
            && words().starts_with(b"lease-watchdog")
    })
}

/// The lease `grid` as `leases --json` has it, once it passes the test.
#[track_caller]
pub fn await_grid(cluster: &Cluster, what: &str, test: impl Fn(&Value) -> bool) -> Value {
    eventually(what, || {
        let grid = cluster.run("leases grid --json --timeout 60s").json()["leases"][0].clone();
        test(&grid).then_some(grid)
    })
}

#[track_caller]
pub fn await_waiting(cluster: &Cluster, ids: &[&str]) -> Value {
    await_grid(cluster, &format!("{ids:?} wait, in that order"), |grid| {
        grid["waiting"].as_array().is_some_and(|all| all.iter().map(|it| &it["id"]).eq(ids))
    })
}

#[track_caller]
pub fn await_words(process: &Process, words: &str) {
    let said = || String::from_utf8_lossy(&process.stdout()).into_owned() + &process.stderr();
    eventually(&format!("it says {words:?}"), || said().contains(words).then_some(()));
}
