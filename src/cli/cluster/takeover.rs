//! `diarchy takeover`

use std::path::PathBuf;

use diarchy::operations::{Error, Operator, Plan};
use itertools::Itertools;

use super::operating::{Target, how_to_start, word};
use crate::cli::outcome::Outcome;

/// Let the survivors of a lost site go on. Without --confirm-lost, only say what that would do.
#[derive(clap::Args)]
pub struct Takeover {
    #[command(flatten)]
    target: Target,
    /// Every node that does not answer. You vouch that they are down, and not just cut off
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', num_args = 0..=1)]
    confirm_lost: Option<Vec<String>>,
    /// For a minority: the cluster folder to write; it must not exist
    #[arg(long, value_name = "NEW_DIR")]
    into: Option<PathBuf>,
    /// For a minority: you vouch that nobody ran a takeover on the lost nodes while the survivors
    /// were away. The last outputs then keep their positions, so readers and stages go on
    #[arg(long, requires = "into")]
    lost_never_took_over: bool,
}

const NOTHING_MISSING: &str = "Nothing that was committed is missing.";
const NOTHING_MISSING_UNLESS_WAIVED: &str = "Nothing that was committed is missing, unless the \
    lost nodes took over while the survivors were away: no survivor can know of that. So the last \
    outputs get new positions, except with --lost-never-took-over.";
const MAY_BE_MISSING: &str = "Committed messages MAY BE MISSING: the lost nodes could commit \
    without the survivors.";

impl Takeover {
    pub fn run(self) -> anyhow::Result<Outcome> {
        self.target.operate(|operator| self.take_over(operator))
    }

    fn take_over(&self, operator: &Operator) -> Result<String, Error> {
        let mut plan = operator.plan_takeover()?;
        plan.lost_never_took_over = self.lost_never_took_over;
        let names_the_lost = |named: &Vec<String>| {
            named.iter().map(|name| name.trim()).sorted().dedup().eq(plan.lost.iter().sorted())
        };
        if !self.confirm_lost.as_ref().is_some_and(names_the_lost) {
            return Err(self.unconfirmed(&plan));
        }
        if plan.is_majority {
            operator.waive(&plan)?;
            return Ok(format!(
                "The cluster commits again. {NOTHING_MISSING}\nmin_sites is waived until the lost \
                 nodes are back, or replaced with `diarchy member replace`."
            ));
        }
        let into = self.into.as_ref().ok_or_else(|| self.unconfirmed(&plan))?;
        let takeover = operator.secede(&plan, into)?;
        let stopped = match &takeover.still_running[..] {
            [] => "The survivors have stopped, and will not start on their old data again.".into(),
            nodes => format!("Stop {} by hand, and never start the old data.", nodes.join(", ")),
        };
        Ok(format!("{}\n{stopped}\n{}", verdict(&plan), how_to_start(&takeover.successor)))
    }

    fn unconfirmed(&self, plan: &Plan) -> Error {
        let (effect, into) = if plan.is_majority {
            ("a majority, and would go on without min_sites until the others return", String::new())
        } else {
            let into = self.into.as_deref().map_or("NEW_DIR".into(), word);
            (
                "a minority, and would found a new cluster that the others never rejoin",
                format!(" --into {into}"),
            )
        };
        Error::Refused {
            cause: format!(
                "nothing is done until you confirm exactly which nodes are lost.\n  \
                 The survivors ({}) are {effect}.\n  {}",
                plan.survivors.join(", "),
                verdict(plan),
            ),
            remedy: format!(
                "make sure that the others are down, and not just cut off; then run\n    \
                 diarchy takeover {} --confirm-lost {}{into}",
                word(&self.target.dir),
                plan.lost.join(","),
            ),
        }
    }
}

fn verdict(plan: &Plan) -> &'static str {
    if plan.may_lose_commits {
        MAY_BE_MISSING
    } else if plan.lost_could_take_over && !plan.lost_never_took_over {
        NOTHING_MISSING_UNLESS_WAIVED
    } else {
        NOTHING_MISSING
    }
}
