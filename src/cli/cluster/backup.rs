//! `diarchy backup`

use std::path::PathBuf;

use super::operating::{Target, word};
use crate::cli::outcome::Outcome;
use crate::cli::printing::note;

/// Write the state and outputs of a running cluster to one file.
#[derive(clap::Args)]
pub struct Backup {
    #[command(flatten)]
    target: Target,
    /// The file to write; it must not exist
    file: PathBuf,
    /// Copy this node [default: the one that has applied the most]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

impl Backup {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.target.operate(|operator| {
            let backup = operator.back_up(&self.file, self.node.as_deref())?;
            let (file, node, through) = (word(&self.file), backup.node, backup.through);
            if !backup.is_current {
                note(format_args!("warning: {node} may lack the latest commits"));
            }
            if let Some(dropped) = backup.dropped {
                note(format_args!("note: {node} no longer has the outputs up to index {dropped}"));
            }
            Ok(format!("Wrote {file}: the state and outputs up to index {through}, from {node}."))
        })
    }
}
