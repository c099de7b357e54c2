//! Makes a system call of one of a node's threads slow or fail, by way of strace.

use std::fs;
use std::process::Command;

use crate::harness::{Cluster, Process, eventually};
use crate::needs;

pub const HUNG_FLUSH: &str = "fdatasync:delay_enter=600s";

/// Dropping it lets the thread go on, even from the middle of a delay.
pub struct Tampering {
    _strace: Process,
}

impl Tampering {
    /// Tracing a process that is not one's child takes root.
    pub fn is_possible() -> bool {
        needs::or_skip(super::output_of("unshare --mount strace -qqe none true")).is_some()
    }

    /// `fault` is as for strace's `--inject`.
    #[track_caller]
    pub fn start(cluster: &Cluster, name: &str, thread: &str, fault: &str) -> Self {
        let task = eventually(&format!("{name} has a thread named {thread}"), || {
            let tasks = fs::read_dir(format!("/proc/{}/task", cluster.node(name).child.id()));
            tasks.unwrap().map(Result::unwrap).find(|task| {
                fs::read_to_string(task.path().join("comm")).is_ok_and(|it| it.trim() == thread)
            })
        });
        let call = fault.split(':').next().unwrap();
        let mut command = Command::new("strace");
        command.args([format!("--trace={call}"), format!("--inject={fault}")]);
        command.arg("-p").arg(task.file_name());
        let strace = Process::spawn(command);
        eventually("strace has attached", || strace.stderr().contains("attached").then_some(()));
        Self { _strace: strace }
    }
}
