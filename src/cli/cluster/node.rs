//! `diarchy node`

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, process, thread};

use anyhow::Context;
use diarchy::config::Cluster;
use diarchy::process::{signals, stderr, systemd};
use diarchy::service::Condition;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

use super::application::Choice;
use crate::cli::logging::Format;
use crate::cli::outcome::Outcome;

/// Run one node in the foreground, until SIGTERM or Ctrl-C.
#[derive(clap::Args)]
pub struct Node {
    /// The cluster folder.
    dir: PathBuf,
    /// The node's name in cluster.toml.
    name: String,
    /// Listen here, and not at the address that others call; 0.0.0.0 or [::] means every address
    /// [default: `listen` in cluster.toml, or else `address`]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The node's data folder; at the first start, DIR/data/NAME moves there [default: DIR/data/NAME]
    #[arg(long, value_name = "PATH")]
    data_dir: Option<PathBuf>,
    /// Keep the core's latest inputs, messages included, in DIR/record/NAME for `diarchy replay`.
    #[arg(long)]
    record: bool,
    /// The most that the record may take, in MiB; 16 at the least.
    #[arg(long, value_name = "MIB", default_value_t = 128, requires = "record")]
    #[arg(value_parser = clap::value_parser!(u32).range(16..))]
    record_limit: u32,
    /// With json, each line that diarchy writes to standard error is one object. RUST_LOG sets the level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// Used by `demo` only, whose nodes must not outlive it even if it is killed.
    #[arg(long, hide = true)]
    end_with_input: bool,
    #[command(flatten)]
    application: Choice,
}

impl Node {
    pub fn log_format(&self) -> Format {
        self.log_format
    }

    pub fn run(self) -> anyhow::Result<Outcome> {
        // Log rotation sends these as well as SIGHUP.
        [SIGUSR1, SIGUSR2].into_iter().try_for_each(signals::disregard)?;
        // Until it has roles to hand over, these simply end it, even if they came ignored.
        let is_starting = Arc::new(AtomicBool::new(true));
        for signal in [SIGTERM, SIGINT] {
            signal_hook::flag::register_conditional_default(signal, is_starting.clone())?;
        }
        if self.end_with_input {
            thread::Builder::new().spawn(|| {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                process::exit(1)
            })?;
        }
        let mut cluster = Cluster::load(&self.dir)?;
        self.application.check(&cluster)?;
        let name = &self.name;
        self.listen.iter().try_for_each(|local| cluster.listen_at(name, local))?;
        self.data_dir.iter().try_for_each(|folder| cluster.keep_data_in(name, folder))?;
        let open = || match self.application.open(&cluster, name)?.reporting(unread_log) {
            server if self.record => {
                server.recording(&cluster, name, u64::from(self.record_limit) << 20)
            }
            server => Ok(server),
        };
        let server = open().with_context(|| format!("node {name} cannot start"))?;
        server.stopper().on_signals()?;
        is_starting.store(false, Ordering::Relaxed);
        // Not once the cluster can commit: that may wait for nodes which start after this one.
        systemd::report(server.stopper())?;
        server.run().with_context(|| format!("node {name} has stopped"))?;
        Ok(Outcome::Yes)
    }
}

fn unread_log() -> Option<Condition> {
    let count = Some(stderr::dropped()).filter(|&count| count > 0)?;
    let cause = format!("has dropped {count} lines of its log, as its standard error is full");
    Some(Condition::new("log_blocked", cause, "check the program that reads it"))
}
