//! Makes a system call of some of a node's threads slow or fail, by way of strace.

use std::fs;
use std::process::Command;

use crate::harness::{Cluster, Process, eventually};
use crate::needs;

pub const HUNG_FLUSH: &str = "fdatasync:delay_enter=600s";

/// The event loop does a lone write's flush itself.
pub const FLUSHERS: &[&str] = &["journal", "events"];

/// Dropping it lets the thread go on, even from the middle of a delay.
pub struct Tampering {
    strace: Process,
}

impl Tampering {
    /// Tracing a process that is not one's child takes root.
    pub fn is_possible() -> bool {
        needs::or_skip(super::output_of("unshare --mount strace -qqe none true")).is_some()
    }

    /// `fault` is as for strace's `--inject`.
    #[track_caller]
    pub fn start(cluster: &Cluster, name: &str, threads: &[&str], fault: &str) -> Self {
        let call = fault.split(':').next().unwrap();
        let mut command = Command::new("strace");
        command.args([format!("--trace={call}"), format!("--inject={fault}")]);
        for &thread in threads {
            let task = eventually(&format!("{name} has a thread named {thread}"), || {
                let tasks = fs::read_dir(format!("/proc/{}/task", cluster.node(name).child.id()));
                tasks.unwrap().map(Result::unwrap).find(|task| {
                    fs::read_to_string(task.path().join("comm")).is_ok_and(|it| it.trim() == thread)
                })
            });
            command.arg("-p").arg(task.file_name());
        }
        let strace = Process::spawn(command);
        let is_attached = || strace.stderr().matches("attached").count() == threads.len();
        eventually("strace has attached", || is_attached().then_some(()));
        Self { strace }
    }

    pub fn has_seen(&self, call: &str) -> bool {
        self.strace.stderr().contains(call)
    }
}
