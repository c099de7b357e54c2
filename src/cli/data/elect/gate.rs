//! Becomes the program, but only once a watchdog knows its process id.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, parent_id};
use std::{io, process};

use anyhow::ensure;
use rustix::process::{Signal, getpid, kill_process};

use crate::cli::outcome::Outcome;
use crate::cli::printing::note;
use crate::cli::stderr;

#[derive(clap::Args)]
pub struct Gate {
    /// The process id of `elect`.
    parent: u32,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Gate {
    /// It stops itself, and the watchdog lets it go on.
    pub fn run(self) -> anyhow::Result<Outcome> {
        die_with_parent(true)?;
        ensure!(parent_id() == self.parent, "`elect` has gone");
        kill_process(getpid(), Signal::STOP)?;
        die_with_parent(false)?;
        let error = process::Command::new(&self.command[0]).args(&self.command[1..]).exec();
        note(format_args!("error: cannot run {:?}: {error}", self.command[0]));
        stderr::finish();
        // As a shell does.
        process::exit(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }
}

/// Elsewhere, a gate whose `elect` dies before it has started the watchdog stays stopped.
fn die_with_parent(is_wanted: bool) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(is_wanted.then_some(Signal::KILL))?;
    #[cfg(not(target_os = "linux"))]
    let _ = is_wanted;
    Ok(())
}
