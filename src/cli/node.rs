//! `diarchy node`

use std::path::PathBuf;
use std::{io, process, thread};

use anyhow::Context;
use diarchy::config::Cluster;
use sd_notify::NotifyState;

use super::application::Choice;
use super::outcome::Outcome;

/// Run one node in the foreground, until SIGTERM or Ctrl-C.
#[derive(clap::Args)]
pub struct Node {
    /// The cluster folder.
    dir: PathBuf,
    /// The node's name in cluster.toml.
    name: String,
    /// Keep the core's latest inputs, messages included, in DIR/record/NAME for `diarchy replay`.
    #[arg(long)]
    record: bool,
    /// The most that the record may take, in MiB; 16 at the least.
    #[arg(long, value_name = "MIB", default_value_t = 128, requires = "record")]
    #[arg(value_parser = clap::value_parser!(u32).range(16..))]
    record_limit: u32,
    /// Used by `demo` only, whose nodes must not outlive it even if it is killed.
    #[arg(long, hide = true)]
    end_with_input: bool,
    #[command(flatten)]
    application: Choice,
}

impl Node {
    pub fn run(self) -> anyhow::Result<Outcome> {
        if self.end_with_input {
            thread::Builder::new().spawn(|| {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                process::exit(1)
            })?;
        }
        let cluster = Cluster::load(&self.dir)?;
        self.application.check(&cluster)?;
        let name = &self.name;
        let open = || match self.application.open(&cluster, name)? {
            server if self.record => {
                server.recording(&cluster, name, u64::from(self.record_limit) << 20)
            }
            server => Ok(server),
        };
        let server = open().with_context(|| format!("node {name} cannot start"))?;
        server.stopper().on_signals()?;
        // Not once the cluster can commit: that may wait for nodes which start after this one.
        if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
            tracing::warn!(%error, "cannot tell the service manager that the node is ready");
        }
        let ending =
            if self.application.is_child() { server.run_with_restarts(open) } else { server.run() };
        ending.with_context(|| format!("node {name} has stopped"))?;
        Ok(Outcome::Yes)
    }
}
