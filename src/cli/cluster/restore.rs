//! `diarchy restore`

use std::path::PathBuf;

use super::operating::{Target, how_to_start};
use crate::cli::outcome::Outcome;

/// Found a new cluster from a backup, with the nodes, settings and keys of a stopped one.
#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    target: Target,
    /// What `backup` wrote
    file: PathBuf,
    /// The cluster folder to write; it must not exist
    #[arg(long, value_name = "NEW_DIR")]
    into: PathBuf,
}

impl Restore {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.target.operate(|operator| Ok(how_to_start(&operator.restore(&self.file, &self.into)?)))
    }
}
