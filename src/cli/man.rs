//! `diarchy man`

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::args::Args;
use super::outcome::Outcome;

/// Write the manual pages, one for each command.
#[derive(clap::Args)]
pub struct Man {
    /// The folder to write them in, such as /usr/local/share/man/man1.
    dir: PathBuf,
}

impl Man {
    pub fn run(self) -> anyhow::Result<Outcome> {
        fs::create_dir_all(&self.dir)
            .and_then(|()| clap_mangen::generate_to(Args::command(), &self.dir))
            .with_context(|| format!("cannot write the manual in {}", self.dir.display()))?;
        Ok(Outcome::Yes)
    }
}
