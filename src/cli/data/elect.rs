//! `diarchy elect`: runs a program only while a lease is held.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use anyhow::Context;
use diarchy::client::Client;
use diarchy::process::supervisor::{Supervisor, run_gate, run_watchdog};
use diarchy::service::leases::Terms;

use crate::cli::duration;
use crate::cli::logging::Format;
use crate::cli::outcome::Outcome;

/// Run a program only while holding a lease, with the fencing token in DIARCHY_TOKEN.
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
    /// While it holds the lease, the key _address/NAME has this value
    #[arg(long, value_name = "TEXT")]
    address: Option<String>,
    /// With json, each line that diarchy writes to standard error is one object. RUST_LOG sets the level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Used by `elect` only.
#[derive(clap::Subcommand)]
pub enum Helper {
    Gate {
        parent: u32,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    Watchdog {
        #[arg(value_parser = clap::value_parser!(i32).range(2..))]
        program: i32,
        ttl_micros: u64,
    },
}

impl Elect {
    pub fn log_format(&self) -> Format {
        self.log_format
    }

    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect(&self.dir)?;
        let id = self.id.map_or_else(host_name, Ok)?;
        let terms = Terms { lease: self.name, id, ttl: self.ttl, priority: self.priority };
        let supervisor = Supervisor::new(&client, terms, self.progress_file, self.command)?;
        self.address.map(|address| supervisor.publish(&address)).transpose()?;
        supervisor.run()?.exit()
    }
}

impl Helper {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Gate { parent, command } => run_gate(parent, &command)?.exit(),
            Self::Watchdog { program, ttl_micros } => {
                run_watchdog(program, Duration::from_micros(ttl_micros)).map(|()| Outcome::Yes)
            }
        }
    }
}

fn host_name() -> anyhow::Result<String> {
    let output = process::Command::new("uname").arg("-n").output();
    let output = output.context("cannot learn the host name; give --as")?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
