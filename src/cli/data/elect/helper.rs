//! The processes that `elect` starts from its own binary.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

use super::gate::Gate;
use super::watchdog::Watchdog;
use crate::cli::outcome::Outcome;

/// Used by `elect` only.
#[derive(clap::Subcommand)]
pub enum Helper {
    Gate(Gate),
    Watchdog(Watchdog),
}

impl Helper {
    pub fn run(self) -> anyhow::Result<Outcome> {
        // Away from the terminal, and from any signal to the process group of `elect`.
        rustix::process::setsid()?;
        match self {
            Self::Gate(gate) => gate.run(),
            Self::Watchdog(watchdog) => watchdog.run(),
        }
    }
}

/// On Linux it runs this very binary even after an upgrade, and under another name, so that
/// `pkill diarchy` leaves the watchdog to do its work.
pub fn command(role: &str) -> io::Result<Command> {
    let own = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = Command::new(own);
    command.arg0(format!("lease-{role}")).args(["helper", role]);
    Ok(command)
}
