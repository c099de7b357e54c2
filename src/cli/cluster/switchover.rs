//! `diarchy switchover`

use super::operating::Target;
use crate::cli::outcome::Outcome;

/// Hand the sequencer's role to a node, and make its site the preferred one.
#[derive(clap::Args)]
pub struct Switchover {
    #[command(flatten)]
    target: Target,
    /// The node that is to be the sequencer
    #[arg(long, value_name = "NAME")]
    to: String,
}

impl Switchover {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.target.operate(|operator| {
            let term = operator.switch_over(&self.to)?;
            Ok(format!("{} is the sequencer, in term {term}.", self.to))
        })
    }
}
