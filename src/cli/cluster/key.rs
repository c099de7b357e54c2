//! `diarchy key`: changes a key in three steps, with no outage.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use diarchy::config::{self, KeyFile, Rotation};
use diarchy::operations;

use crate::cli::outcome::Outcome;
use crate::cli::printing::answer_no;

/// Change the node key or the client key, in three steps and with no outage.
#[derive(clap::Args)]
pub struct Key {
    step: Step,
    /// The cluster folder
    dir: PathBuf,
    key: Which,
}

#[derive(Clone, Copy, ValueEnum)]
enum Step {
    /// Make a second key, which nodes accept but nobody uses yet
    Add,
    /// Use the second key, and still accept the first; a second switch undoes it
    Switch,
    /// Accept only the key in use; refused while a node does not answer under it
    Retire,
}

#[derive(Clone, Copy, ValueEnum)]
enum Which {
    /// node.key
    Node,
    /// client.key
    Client,
}

impl Key {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let (kind, file) = match self.key {
            Which::Node => (KeyFile::Node, "node.key"),
            Which::Client => (KeyFile::Client, "client.key"),
        };
        let (step, files, then) = match (self.step, self.key) {
            (Step::Add, _) => (Rotation::Add, file, "Then run `diarchy key switch`."),
            (Step::Switch, Which::Node) => (
                Rotation::Switch,
                "node.key and cluster.toml",
                "Restart every client with the new cluster.toml. Then run `diarchy key retire`.",
            ),
            (Step::Switch, Which::Client) => (
                Rotation::Switch,
                file,
                "Restart every client with the new client.key. Then run `diarchy key retire`.",
            ),
            (Step::Retire, _) => (Rotation::Retire, file, "The old key is then refused."),
        };
        match step {
            Rotation::Retire => match operations::retire_key(&self.dir, kind) {
                Err(error @ operations::Error::Refused { .. }) => return answer_no(error),
                retired => retired?,
            },
            Rotation::Add | Rotation::Switch => config::rotate_key(&self.dir, kind, step)?,
        }
        writeln!(
            io::stdout(),
            "Copy {files} to every node, and restart the nodes one at a time.\n{then}"
        )?;
        Ok(Outcome::Yes)
    }
}
