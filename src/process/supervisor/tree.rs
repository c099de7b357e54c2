//! The program, and all that it has started.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, kill_process_group, test_kill_process_group, wait,
};

/// The program's id, which is also that of its process group and its session.
#[derive(Clone, Copy)]
pub struct ProcessTree(pub Pid);

impl ProcessTree {
    /// A group that has gone needs no signal.
    pub fn signal(self, signal: Signal) {
        let _ = kill_process_group(self.0, signal);
        for group in self.other_groups() {
            let _ = kill_process_group(group, signal);
        }
    }

    pub fn is_gone(self) -> bool {
        test_kill_process_group(self.0) == Err(rustix::io::Errno::SRCH)
            && self.other_groups().is_empty()
    }

    /// `timeout`, and a shell with job control, make groups of their own. Only Linux lists them.
    fn other_groups(self) -> HashSet<Pid> {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let places = processes.filter_map(|process| group_and_session(&process.path()));
        let others = places.filter(|&(group, session)| session == self.0 && group != self.0);
        others.map(|(group, _)| group).collect()
    }
}

fn group_and_session(process: &Path) -> Option<(Pid, Pid)> {
    let stat = fs::read(process.join("stat")).ok()?;
    // The name before it may hold any bytes; the state and the parent come next.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(after_name).ok()?.split_whitespace().skip(2);
    let mut next_id = || Pid::from_raw(fields.next()?.parse().ok().filter(|&id| id > 0)?);
    Some((next_id()?, next_id()?))
}

/// Takes in the program's orphans, which would count as alive for as long as nobody reaped them.
pub fn adopt_orphans() -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// Each child that has ended, stopped or gone on since the last call.
pub fn reap() -> impl Iterator<Item = (Pid, WaitStatus)> {
    let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
    std::iter::from_fn(move || wait(options).ok().flatten())
}
