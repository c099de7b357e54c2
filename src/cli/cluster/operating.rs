//! What the commands that change a cluster have in common.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use diarchy::operations::{Error, Operator, Successor};
use diarchy::service::Position;

use super::init::shell_word;
use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::answer_no;

#[derive(clap::Args)]
pub struct Target {
    /// The cluster folder, with node.key
    pub dir: PathBuf,
    /// Give up after waiting this long for the cluster
    #[arg(long, value_name = "D", default_value = "30s", value_parser = duration::parse)]
    timeout: Duration,
}

impl Target {
    /// Prints what `work` has to say.
    pub fn operate(
        &self,
        work: impl FnOnce(&Operator) -> Result<String, Error>,
    ) -> anyhow::Result<Outcome> {
        match Operator::new(&self.dir, self.timeout).and_then(|operator| work(&operator)) {
            Ok(text) if text.is_empty() => Ok(Outcome::Yes),
            Ok(text) => Ok(writeln!(io::stdout(), "{text}").map(|()| Outcome::Yes)?),
            Err(error @ Error::Refused { .. }) => answer_no(error),
            Err(error) => Err(error.into()),
        }
    }
}

/// A path that can be pasted into a shell.
pub fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

pub fn how_to_start(Successor { cluster, abandoned }: &Successor) -> String {
    let dir = word(&cluster.dir);
    let start = |name| format!("  diarchy node {dir} {name}\n");
    let starts: String = cluster.contacts().map(|node| start(&node.name)).collect();
    format!(
        "Wrote the cluster folder {dir}. Positions up to index {} mean what they did.\n\
         A reader that is past that gets an error, and can go on with --after {}.\n\n\
         Give each node's host cluster.toml, node.key, client.key and its own folder in data/.\n\
         Then start every node:\n{starts}\
         Give every client the new cluster.toml, and restart it.",
        abandoned.after,
        Position::end_of(abandoned.after),
    )
}
