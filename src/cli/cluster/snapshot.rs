//! `diarchy snapshot`

use diarchy::operations::Snapshotted;

use super::operating::Target;
use crate::cli::outcome::Outcome;

/// Have every live node store a snapshot, so that nothing before it is replayed.
#[derive(clap::Args)]
pub struct Snapshot {
    #[command(flatten)]
    target: Target,
}

impl Snapshot {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.target.operate(|operator| {
            let Snapshotted { through, stored, down } = operator.snapshot()?;
            let mut text = format!("Stored a snapshot through entry {through} on {stored}.");
            if !down.is_empty() {
                text += &format!(
                    "\nDown, and so still to replay earlier entries: {down}. Before you change the \
                     application there, start the node and run this again, or replace it."
                );
            }
            Ok(text)
        })
    }
}
