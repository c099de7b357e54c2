//! Runs a program only while a lease is held.
//!
//! Each tenure as the holder has four processes: this one, which renews; the
//! program, in a session of its own; the watchdog, which stops the program if this process
//! dies or falls silent; and a shell that kills the program if the watchdog dies. The binary
//! must answer `helper gate` with [`run_gate`], and `helper watchdog` with [`run_watchdog`].

mod gate;
mod progress;
mod tenure;
mod tree;
mod watchdog;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, process};

use anyhow::ensure;
use rustix::fs::{Access, access};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

pub use self::gate::run_gate;
use self::progress::Progress;
use self::tenure::{End, Tenure};
use self::watchdog::Deadline;
pub use self::watchdog::run_watchdog;
use super::stderr::{self, note};
use crate::client::{Client, Lease, Stall, boot_time};
use crate::service::leases::{MAX_CONTENDERS, MAX_LEASES, Standing, Terms};

/// How often it looks for signals while it waits for the lease.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The same, while the program runs.
const ATTEND_EVERY: Duration = Duration::from_millis(10);

/// Silence at the start is usual, so it is not reported before this.
const FIRST_ANSWER: Duration = Duration::from_secs(2);

pub struct Supervisor {
    lease: Lease,
    name: String,
    ttl: Duration,
    command: Vec<OsString>,
    signals: Signals,
    progress: Progress,
}

/// How this process is to end.
#[derive(Clone, Copy)]
pub enum Exit {
    Code(i32),
    /// By the signal that asked it to, so that a shell or a service manager sees no failure.
    Signal(i32),
}

impl Exit {
    pub fn exit(self) -> ! {
        stderr::finish();
        match self {
            Self::Code(code) => process::exit(code),
            Self::Signal(signal) => {
                // The first process of a container cannot end itself with a signal.
                if process::id() != 1 {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
                process::exit(128 + signal)
            }
        }
    }
}

impl Supervisor {
    /// Begins to contend for the lease. `command` is the program and its arguments.
    pub fn new(
        client: &Client,
        terms: Terms,
        progress_file: Option<PathBuf>,
        command: Vec<OsString>,
    ) -> anyhow::Result<Self> {
        terms.check()?;
        // A standby would otherwise find its typing mistake only when it is needed.
        find_program(&command[0])?;
        find_program(watchdog::SHELL.as_ref())?;
        let (reached, progress) = Progress::follow(progress_file)?;
        let signals = Signals::new([SIGTERM, SIGINT, SIGUSR1, SIGUSR2])?;
        let (name, ttl) = (terms.lease.clone(), terms.ttl);
        let lease = client.contend(terms)?;
        lease.set_progress(reached);
        let supervisor = Self { lease, name, ttl, command, signals, progress };
        let failover = 3 * client.cluster().timeout;
        if ttl < failover {
            supervisor
                .say(format!("a failover of the cluster may outlast a --ttl under {failover:?}"));
        }
        Ok(supervisor)
    }

    /// Until the program ends, or a signal asks for that. The lease is then given up.
    /// See [`Lease::publish`].
    pub fn publish(&self, address: &str) -> anyhow::Result<()> {
        Ok(self.lease.publish(address)?)
    }

    pub fn run(mut self) -> anyhow::Result<Exit> {
        let ended = self.serve();
        if !matches!(ended, Ok((_, false))) {
            self.lease.fail();
        }
        Ok(ended?.0)
    }

    /// Also says whether the program failed.
    fn serve(&mut self) -> anyhow::Result<(Exit, bool)> {
        let (began, mut said) = (boot_time(), String::new());
        loop {
            self.report_progress();
            tree::reap().for_each(drop);
            if let Some(signal) = self.signals.pending().find(|&it| is_request_to_stop(it)) {
                return Ok((Exit::Signal(signal), false));
            }
            let grant = self.lease.grant();
            let has_time = |until| boot_time() < Deadline::new(until, self.ttl).terminate_at;
            let Some(grant) = grant.filter(|grant| has_time(grant.until)) else {
                ensure!(self.lease.standing() != Err(Stall::Superseded), Stall::Superseded);
                self.lease.check_rights()?;
                if let Some(why) = self.why_waiting(boot_time() - began).filter(|it| *it != said) {
                    self.say(&why);
                    said = why;
                }
                self.lease.next_grant(grant, LOOK_EVERY);
                continue;
            };
            self.say(format!("holding it with token {}", grant.token));
            match self.attend(Tenure::start(&self.command, grant, self.ttl)?) {
                End::Lost(why) => {
                    self.lease.resign(grant.token);
                    self.say(format!("lost it, as {why}; the program is stopped"));
                    said.clear();
                }
                End::Finished { exit, failed } => return Ok((exit, failed)),
            }
        }
    }

    /// Watches over one run of the program.
    fn attend(&mut self, mut tenure: Tenure) -> End {
        loop {
            let grant = self.lease.grant();
            self.report_progress();
            if tenure.is_over(grant, self.signals.pending()) {
                return tenure.end();
            }
            self.lease.next_grant(grant, ATTEND_EVERY);
        }
    }

    fn say(&self, line: impl Display) {
        note(format_args!("lease {:?}: {line}", self.name));
    }

    fn report_progress(&self) {
        match self.progress.news() {
            Some(Ok(progress)) => self.lease.set_progress(progress),
            Some(Err(why)) => self.say(format!("keeping the last progress: {why}")),
            None => {}
        }
    }

    fn why_waiting(&self, age: Duration) -> Option<String> {
        match self.lease.standing() {
            Ok(Standing::Waiting) => Some("waiting: another controller holds it".into()),
            Ok(Standing::NoRoom) => Some(format!(
                "waiting for room: a cluster takes {MAX_LEASES} leases, each with \
                 {MAX_CONTENDERS} controllers"
            )),
            Err(stall) if age > FIRST_ANSWER => Some(format!("waiting: {stall}")),
            Ok(_) | Err(_) => None,
        }
    }
}

fn is_request_to_stop(signal: i32) -> bool {
    matches!(signal, SIGTERM | SIGINT)
}

/// On Linux it runs this very binary even after an upgrade, and under another name, so that
/// `pkill diarchy` leaves the watchdog to do its work.
fn helper(role: &str) -> io::Result<process::Command> {
    let own = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = process::Command::new(own);
    command.arg0(format!("lease-{role}")).args(["helper", role]);
    Ok(command)
}

fn find_program(program: &OsStr) -> anyhow::Result<()> {
    let runs = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let is_found = if program.as_encoded_bytes().contains(&b'/') {
        runs(program.as_ref())
    } else {
        let folders = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
        env::split_paths(&folders).any(|folder| runs(&folder.join(program)))
    };
    ensure!(is_found, "cannot run {program:?}: no such executable file; check its path and mode");
    Ok(())
}
