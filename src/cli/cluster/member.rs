//! `diarchy member`

use diarchy::operations::Admission;
use diarchy::protocol::Newcomer;

use super::init::{Placement, placement};
use super::operating::{Target, word};
use crate::cli::outcome::Outcome;

/// Add, remove or replace a node while the cluster runs.
#[derive(clap::Args)]
pub struct Member {
    #[command(subcommand)]
    change: Change,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Admit a node, and make its data folder; it votes once it has caught up
    Add {
        #[command(flatten)]
        target: Target,
        /// The node, such as b3=west@10.0.1.3:7000
        #[arg(value_name = "NAME=SITE@HOST:PORT", value_parser = placement)]
        node: Placement,
        /// It votes, but commits wait for it only when they must
        #[arg(long)]
        standby: bool,
    },
    /// Expel a node for good; the sequencer hands over first
    Remove {
        #[command(flatten)]
        target: Target,
        name: String,
    },
    /// Give a node whose disk or host is lost a new, empty data folder
    Replace {
        #[command(flatten)]
        target: Target,
        name: String,
        /// Where it will listen [default: where it did]
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<String>,
    },
}

const SPREAD: &str = "The other nodes and the clients follow by themselves, with no restart. \
    Give them the new cluster.toml when it suits you.";

impl Member {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self.change {
            Change::Add { target, node: Placement { name, site, address }, standby } => {
                let newcomer = Newcomer { name: name.clone(), site, address, standby };
                target.operate(|operator| {
                    Ok(match operator.add_member(newcomer)? {
                        Some(admission) => how_to_join(&target, &name, &admission),
                        None => format!("{name} is a member already, and has run."),
                    })
                })
            }
            Change::Remove { target, name } => target.operate(|operator| {
                operator.remove_member(&name)?;
                Ok(format!("{name} is no longer a member; if it runs, it will stop.\n{SPREAD}"))
            }),
            Change::Replace { target, name, address } => target.operate(|operator| {
                let admission = operator.replace_member(&name, address.as_deref())?;
                Ok(how_to_join(&target, &name, &admission))
            }),
        }
    }
}

fn how_to_join(target: &Target, name: &str, admission: &Admission) -> String {
    let (dir, folder) = (word(&target.dir), word(&admission.folder));
    let moved = |aside: &_| format!(" What was there is now {}.", word(aside));
    let moved = admission.moved_aside.as_deref().map(moved).unwrap_or_default();
    format!(
        "{name} is admitted, with the new data folder {folder}.{moved}\n\
         Give its host that folder, in place of any older one, with cluster.toml, node.key and \
         client.key from {dir}. Then start it:\n  diarchy node {dir} {name}\n{SPREAD}"
    )
}
