//! `diarchy elect`: runs a program only while a lease is held.
//!
//! Each tenure as the holder has its own [`tenure`] of four processes: this one, which renews; the
//! program, in a session of its own; the [`watchdog`], which stops the program if this process
//! dies or falls silent; and a shell that kills the program if the watchdog dies.

mod family;
mod gate;
mod helper;
mod progress;
mod tenure;
mod watchdog;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, process};

use anyhow::{Context, ensure};
use diarchy::client::{Client, Lease, Stall, boot_time};
use diarchy::service::leases::{MAX_CONTENDERS, MAX_LEASES, Standing, Terms};
use rustix::fs::{Access, access};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

pub use self::helper::Helper;
use self::progress::Progress;
use self::tenure::{End, Tenure};
use self::watchdog::Deadline;
use crate::cli::outcome::Outcome;
use crate::cli::printing::note;
use crate::cli::{duration, stderr};

/// How often it looks for signals while it waits for the lease.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Silence at the start is usual, so it is not reported before this.
const FIRST_ANSWER: Duration = Duration::from_secs(2);

/// Runs a program only while holding a lease, with the fencing token in DIARCHY_TOKEN.
///
/// On losing the lease it sends SIGTERM to the program's processes, then SIGKILL before the lease
/// can pass on, and waits again. If the program ends, it frees the lease and passes on the exit code.
#[derive(clap::Args)]
pub struct Elect {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// The lease
    name: String,
    /// The name under which this controller is listed, and its faults are counted [default: the
    /// host name]
    #[arg(long = "as", value_name = "ID")]
    id: Option<String>,
    /// How long after this controller's last sign of life another may start
    #[arg(long, value_name = "D", default_value = "5s", value_parser = duration::parse)]
    ttl: Duration,
    /// The higher goes first, when progress and faults are equal
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    priority: i64,
    /// A file with one whole number; of those that wait, the highest goes first
    #[arg(long, value_name = "FILE")]
    progress_file: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// What lasts from one tenure to the next.
struct Candidate {
    lease: Lease,
    ttl: Duration,
    signals: Signals,
    progress: Progress,
    notes: Notes,
}

/// Lines on standard error, under the lease's name.
struct Notes(String);

impl Notes {
    fn say(&self, line: impl Display) {
        note(format_args!("lease {:?}: {line}", self.0));
    }
}

/// How `elect` itself ends.
#[derive(Clone, Copy)]
enum Exit {
    Code(i32),
    /// By the signal that asked it to, so that a shell or a supervisor sees no failure.
    Signal(i32),
}

impl Elect {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect(&self.dir)?;
        let id = self.id.map_or_else(host_name, Ok)?;
        let terms = Terms { lease: self.name, id, ttl: self.ttl, priority: self.priority };
        terms.check()?;
        // A standby would otherwise find its typing mistake only when it is needed.
        find_program(&self.command[0])?;
        find_program(watchdog::SHELL.as_ref())?;

        let notes = Notes(terms.lease.clone());
        let failover = 3 * client.cluster().timeout;
        if self.ttl < failover {
            notes.say(format!("a failover of the cluster may outlast a --ttl under {failover:?}"));
        }
        let (reached, progress) = Progress::follow(self.progress_file)?;
        let signals = Signals::new([SIGTERM, SIGINT, SIGUSR1, SIGUSR2])?;
        let lease = client.contend(terms)?;
        lease.set_progress(reached);
        let mut candidate = Candidate { lease, ttl: self.ttl, signals, progress, notes };
        let ended = candidate.serve(&self.command);
        match ended {
            Ok((_, false)) => drop(candidate.lease),
            Ok((_, true)) | Err(_) => candidate.lease.fail(),
        }
        stderr::finish();
        match ended?.0 {
            Exit::Code(code) => process::exit(code),
            Exit::Signal(signal) => {
                // The first process of a container cannot end itself with a signal.
                if process::id() != 1 {
                    signal_hook::low_level::emulate_default_handler(signal)?;
                }
                process::exit(128 + signal)
            }
        }
    }
}

impl Candidate {
    /// Also says whether the program failed.
    fn serve(&mut self, command: &[OsString]) -> anyhow::Result<(Exit, bool)> {
        let (began, mut said) = (boot_time(), String::new());
        loop {
            self.report_progress();
            family::reap().for_each(drop);
            if let Some(signal) = self.signals.pending().find(|&it| is_request_to_stop(it)) {
                return Ok((Exit::Signal(signal), false));
            }
            let grant = self.lease.grant();
            let has_time = |until| boot_time() < Deadline::new(until, self.ttl).terminate_at;
            let Some(grant) = grant.filter(|grant| has_time(grant.until)) else {
                ensure!(self.lease.standing() != Err(Stall::Superseded), Stall::Superseded);
                if let Some(why) = self.why_waiting(boot_time() - began).filter(|it| *it != said) {
                    self.notes.say(&why);
                    said = why;
                }
                self.lease.next_grant(grant, LOOK_EVERY);
                continue;
            };
            self.notes.say(format!("holding it with token {}", grant.token));
            match Tenure::start(command, grant, self.ttl)?.run(self) {
                End::Lost(why) => {
                    self.lease.resign(grant.token);
                    self.notes.say(format!("lost it, as {why}; the program is stopped"));
                    said.clear();
                }
                End::Finished { exit, failed } => return Ok((exit, failed)),
            }
        }
    }

    fn report_progress(&self) {
        match self.progress.news() {
            Some(Ok(progress)) => self.lease.set_progress(progress),
            Some(Err(why)) => self.notes.say(format!("keeping the last progress: {why}")),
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

fn host_name() -> anyhow::Result<String> {
    let output = process::Command::new("uname").arg("-n").output();
    let output = output.context("cannot learn the host name; give --as")?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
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
