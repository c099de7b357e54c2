//! `diarchy skip`

use diarchy::protocol::Index;

use super::operating::Target;
use crate::cli::outcome::Outcome;

/// Pass over a message on which the application fails, and answer its sender with an error
#[derive(clap::Args)]
pub struct Skip {
    #[command(flatten)]
    target: Target,
    /// The entry that `diarchy status` names
    index: u64,
}

impl Skip {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.target.operate(|operator| {
            let cause = operator.skip(Index(self.index))?;
            Ok(format!("Skipped entry {}, on which the application failed: {cause}", self.index))
        })
    }
}
