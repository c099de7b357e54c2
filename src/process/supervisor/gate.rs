//! Becomes the program, but only once a watchdog knows its process id.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, parent_id};
use std::{io, process};

use anyhow::ensure;
use rustix::process::{Signal, getpid, kill_process, setsid};

use super::Exit;
use crate::process::stderr::note;

/// It stops itself, and the watchdog lets it go on. It returns only if the program cannot be run.
pub fn run_gate(parent: u32, command: &[OsString]) -> anyhow::Result<Exit> {
    // Away from the terminal, and from any signal to the process group of `elect`.
    setsid()?;
    die_with_parent(true)?;
    ensure!(parent_id() == parent, "`elect` has gone");
    kill_process(getpid(), Signal::STOP)?;
    die_with_parent(false)?;
    let error = process::Command::new(&command[0]).args(&command[1..]).exec();
    note(format_args!("error: cannot run {:?}: {error}", command[0]));
    // As a shell does.
    Ok(Exit::Code(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }))
}

/// Elsewhere, a gate whose `elect` dies before it has started the watchdog stays stopped.
fn die_with_parent(is_wanted: bool) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(is_wanted.then_some(Signal::KILL))?;
    #[cfg(not(target_os = "linux"))]
    let _ = is_wanted;
    Ok(())
}
