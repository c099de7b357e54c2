//! `diarchy check --cluster`: what a layout survives, and the checks of that layout.

use std::io::{self, Write};
use std::path::Path;

use diarchy::config::{Cluster, Loss, Survival};
use diarchy::models::{LayoutModels, Verdict};
use diarchy::protocol::NodeSet;
use diarchy::simulation::{Plan, Reach, Sweep, Workload, sweep};
use indicatif::{HumanCount, ProgressBar};
use itertools::Itertools;
use serde_json::{Value, json};

use super::Check;

/// The seeds times the nodes, so that a large layout takes about as long as a small one.
const NODE_RUNS: u64 = 900;

const MOST_SETS_SHOWN: usize = 20;

impl Check {
    pub(super) fn check_cluster(
        &self,
        dir: &Path,
        out: &mut impl Write,
    ) -> anyhow::Result<Verdict> {
        let cluster = Cluster::load(dir)?;
        let (survival, layout, settings) =
            (Survival::of(&cluster), cluster.layout(), cluster.settings());
        let LayoutModels { models, gaps } = LayoutModels::new(&layout, &settings, &self.bounds)?;
        if !self.json {
            describe_survival(&survival, out)?;
            describe_fatal_sets(&survival, out)?;
        }
        let checked = self.check(&models, out)?;

        let (seeds, workload) =
            (NODE_RUNS / layout.members.len().max(3) as u64, Workload::default());
        let progress = ProgressBar::new(seeds);
        let runs = sweep(0..seeds, self.threads(), |seed| {
            progress.inc(1);
            Plan::draw_for(seed, &layout, &settings, &workload)
        });
        progress.finish_and_clear();

        let verdict = if runs.failures == 0 { checked } else { Verdict::Violated };
        if self.json {
            let mut line = survival_json(&survival);
            line["verdict"] = json!(verdict);
            line["models"] = models.iter().map(|model| model.about().name.clone()).collect();
            line["not_checked"] = json!(gaps);
            line["simulation"] = runs_json(&runs);
            writeln!(out, "{line}")?;
        } else {
            describe_runs(&runs, out)?;
            gaps.iter().try_for_each(|gap| writeln!(out, "not checked exhaustively: {gap}"))?;
        }
        Ok(verdict)
    }
}

/// The short form, which `init` prints too.
pub fn describe_survival(survival: &Survival, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "What this layout survives:")?;
    match survival.fatal_sets().next().map(|fatal| (fatal.len() - 1, fatal)) {
        Some((1, _)) => writeln!(out, "  losing any one node: {}", Loss::GoesOn.meaning())?,
        Some((count @ 2.., _)) => {
            writeln!(out, "  losing any {count} nodes at once: {}", Loss::GoesOn.meaning())?;
        }
        Some((0, fatal)) => {
            let name = names(survival, fatal).concat();
            writeln!(out, "  not every single failure: losing {name} alone stops commits")?;
        }
        None => {}
    }
    let sites = survival.sites();
    sites
        .iter()
        .try_for_each(|(site, &loss)| writeln!(out, "  losing site {site}: {}", loss.meaning()))
}

fn describe_fatal_sets(survival: &Survival, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\nThe losses that stop commits, with no node to spare:")?;
    let (sets, voters) = (survival.fatal_sets().collect_vec(), survival.roster().voters);
    for of_size in sets.chunk_by(|a, b| a.len() == b.len()) {
        let (size, losses) = (of_size[0].len(), of_size.iter().map(|&set| survival.loss(set)));
        let is_every_set = of_size.len() == voters.iter().combinations(size).count();
        if let (true, Ok(loss)) =
            (is_every_set && of_size.len() > 1, losses.clone().all_equal_value())
        {
            writeln!(out, "  any {size} of the {} nodes: {}", voters.len(), loss.meaning())?;
            continue;
        }
        for (&set, loss) in of_size.iter().zip(losses).take(MOST_SETS_SHOWN) {
            writeln!(out, "  {}: {}", names(survival, set).join(", "), loss.meaning())?;
        }
        if let Some(more @ 1..) = of_size.len().checked_sub(MOST_SETS_SHOWN) {
            writeln!(out, "  and {more} more sets of {size} nodes, which --json lists")?;
        }
    }
    writeln!(out)
}

fn names(survival: &Survival, nodes: NodeSet) -> Vec<&str> {
    let members = nodes.iter().filter_map(|node| survival.roster().member(node));
    members.map(|member| &*member.name).sorted().collect()
}

fn survival_json(survival: &Survival) -> Value {
    let sets = survival.fatal_sets().collect_vec();
    let smallest = sets.iter().take_while(|set| set.len() == sets[0].len());
    let loss = |&set: &NodeSet| json!({"nodes": names(survival, set), "loss": survival.loss(set)});
    json!({
        "survivable_failures": survival.survivable_failures(),
        "sites": survival.sites(),
        "fatal": smallest.map(|&set| names(survival, set)).sorted().collect_vec(),
        "losses": sets.iter().map(loss).collect_vec(),
    })
}

fn describe_runs(runs: &Sweep, out: &mut impl Write) -> io::Result<()> {
    let (passed, elections) = (runs.runs - runs.failures, runs.reached.count(Reach::Election));
    writeln!(
        out,
        "simulation: {passed} of {} seeds pass, with faults of every kind and {} elections",
        runs.runs,
        HumanCount(elections)
    )?;
    runs.failed
        .iter()
        .try_for_each(|(seed, failure)| writeln!(out, "  seed {seed} fails {failure}"))
}

fn runs_json(runs: &Sweep) -> Value {
    let failed = runs.failed.iter().map(|(seed, failure)| {
        json!({"seed": seed, "property": failure.property, "sentence": failure.sentence})
    });
    json!({"runs": runs.runs, "failures": runs.failures, "failed": failed.collect_vec()})
}
