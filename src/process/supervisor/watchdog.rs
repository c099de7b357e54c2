//! A process that holds the deadline, and so stops the program whatever has become of `elect`.
//!
//! It reads each new end of the lease from standard input, and writes a byte to standard output
//! before it stops the program.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::helper;
use super::tree::ProcessTree;
use crate::client::boot_time;
use crate::process::signals;

pub const SHELL: &str = "/bin/sh";

/// Kills the group `$1` when its input closes, which the kernel sees to when the watchdog dies.
const LAST_RESORT: &str = r#"trap '' HUP INT TERM; read -r _; kill -s KILL -- "-$1""#;

/// Sleeps do not count time suspended, so none is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// When to signal the program, on the [`boot_time`] clock.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub terminate_at: Duration,
    pub kill_at: Duration,
}

impl Deadline {
    /// `until` is the end of the lease. The gap before it is for a watchdog that is woken late.
    pub fn new(until: Duration, ttl: Duration) -> Self {
        let kill_at = until.saturating_sub(ttl / 20);
        Self { terminate_at: kill_at.saturating_sub(Self::grace(ttl)), kill_at }
    }

    /// The time from SIGTERM to SIGKILL.
    pub fn grace(ttl: Duration) -> Duration {
        ttl / 10
    }
}

pub fn run_watchdog(program: i32, ttl: Duration) -> anyhow::Result<()> {
    rustix::process::setsid()?;
    // A service manager sends these to every process of a service, and the program needs its grace.
    [SIGINT, SIGTERM].into_iter().try_for_each(signals::disregard)?;
    let tree = ProcessTree(Pid::from_raw(program).context("there is no process 0")?);
    let ends = read_ends()?;
    let mut deadline = Deadline::new(ends.recv()?, ttl);
    let mut shell = Command::new(SHELL);
    shell.args(["-c", LAST_RESORT, "lease-sentinel", &program.to_string()]);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let mut sentinel = shell.spawn().with_context(|| format!("cannot run {SHELL}"))?;

    if boot_time() < deadline.terminate_at {
        let _ = kill_process(tree.0, Signal::CONT);
    }
    while let Some(left) = deadline.terminate_at.checked_sub(boot_time()) {
        match ends.recv_timeout(left.min(LONGEST_SLEEP)) {
            Ok(until) => deadline = Deadline::new(until, ttl),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    // If `elect` is dead there is nobody to tell.
    let _ = io::stdout().write_all(b"\n");
    let kill_at = deadline.kill_at.min(boot_time() + Deadline::grace(ttl));
    if boot_time() < kill_at {
        tree.signal(Signal::TERM);
    }
    while let Some(left) = kill_at.checked_sub(boot_time()).filter(|_| !tree.is_gone()) {
        thread::sleep(left.min(LONGEST_SLEEP));
    }
    tree.signal(Signal::KILL);
    sentinel.wait()?;
    Ok(())
}

fn read_ends() -> io::Result<Receiver<Duration>> {
    let (sender, ends) = mpsc::sync_channel(1);
    thread::Builder::new().spawn(move || {
        let mut micros = [0; 8];
        while io::stdin().read_exact(&mut micros).is_ok()
            && sender.send(Duration::from_micros(u64::from_le_bytes(micros))).is_ok()
        {}
    })?;
    Ok(ends)
}

/// The end that `elect` holds. None of its calls waits for the watchdog.
pub struct Watchdog {
    /// None once it is reaped, since the id may then be another's.
    process: Option<Pid>,
    ends: ChildStdin,
    alarm: ChildStdout,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alarm {
    /// The watchdog is stopping the program.
    Raised,
    WatchdogDied,
}

impl Watchdog {
    pub fn start(tree: ProcessTree, until: Duration, ttl: Duration) -> io::Result<Self> {
        let mut command = helper("watchdog")?;
        command.args([tree.0.as_raw_pid().to_string(), ttl.as_micros().to_string()]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (ends, alarm) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut watchdog = Self { process: Some(Pid::from_child(&child)), ends, alarm };
        fcntl_setfl(&watchdog.ends, OFlags::NONBLOCK)?;
        fcntl_setfl(&watchdog.alarm, OFlags::NONBLOCK)?;
        watchdog.extend(until);
        Ok(watchdog)
    }

    /// A watchdog that does not take it keeps to the earlier end.
    pub fn extend(&mut self, until: Duration) {
        let _ = self.ends.write(&(until.as_micros() as u64).to_le_bytes());
    }

    pub fn alarm(&mut self) -> Option<Alarm> {
        let bytes = self.alarm.read(&mut [0]).ok()?;
        Some(if bytes > 0 { Alarm::Raised } else { Alarm::WatchdogDied })
    }

    /// A watchdog that somebody has frozen is woken.
    pub fn on_child(&mut self, child: Pid, status: rustix::process::WaitStatus) {
        if self.process == Some(child) && status.stopped() {
            let _ = kill_process(child, Signal::CONT);
        } else if self.process == Some(child) && !status.continued() {
            self.process = None;
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(process) = self.process {
            let _ = kill_process(process, Signal::KILL);
            let _ = waitpid(Some(process), WaitOptions::empty());
        }
    }
}
