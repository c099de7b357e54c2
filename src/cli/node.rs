//! `diarchy node`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, bail};
use diarchy::apps::Log;
use diarchy::config::Cluster;
use diarchy::server::Server;

use super::outcome::Outcome;

/// Run one node in the foreground, until SIGTERM or Ctrl-C.
#[derive(clap::Args)]
pub struct Node {
    /// The cluster folder.
    dir: PathBuf,
    /// The node's name in cluster.toml.
    name: String,
}

impl Node {
    pub fn run(self) -> anyhow::Result<Outcome> {
        tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_ansi(io::stderr().is_terminal())
            .with_target(false)
            .log_internal_errors(false)
            .init();
        let cluster = Cluster::load(&self.dir)?;
        if cluster.app != "log" {
            bail!("cluster.toml names the application {:?}, which this program lacks", cluster.app);
        }
        let name = &self.name;
        let server = Server::open_in(&cluster, name, Box::new(Log))
            .with_context(|| format!("node {name} cannot start"))?;
        server.stopper().on_signals()?;
        server.run().with_context(|| format!("node {name} has stopped"))?;
        Ok(Outcome::Yes)
    }
}
