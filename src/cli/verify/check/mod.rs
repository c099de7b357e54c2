//! `diarchy check`: visit every state of some models.

mod cluster;
mod report;
mod running;

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail};
use comfy_table::{ContentArrangement, Table};
use diarchy::models::{self, About, Model, Trace, Verdict};
use itertools::Itertools;
use serde_json::json;

use self::report::{describe, describe_steps, to_json};
pub use self::{cluster::describe_survival, running::with_progress};
use crate::cli::duration;
use crate::cli::outcome::Outcome;

/// Visit every state of the named models, or of the quick ones.
///
/// Exits 0 if all hold, 1 if one is violated, and 3 if one was cut off.
#[derive(clap::Args)]
pub struct Check {
    /// The models to check; `--list` shows them.
    #[arg(value_name = "MODEL", group = "subject")]
    models: Vec<String>,
    /// Say what the layout in this cluster folder survives, then check and simulate that layout.
    #[arg(long, value_name = "DIR", group = "subject", conflicts_with_all = ["all", "list", "trace_out", "replay"])]
    cluster: Option<PathBuf>,
    /// Check every model that is meant to hold, the deep ones too.
    #[arg(long, conflicts_with = "models")]
    all: bool,
    /// Show each model with its scope, and check nothing.
    #[arg(long, conflicts_with_all = ["all", "trace_out", "replay"])]
    list: bool,
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
    /// Cut each model off after this long.
    #[arg(long, value_name = "D", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// How many threads search [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
    /// Change a bound of the named models or the layout's, such as `terms=3`; `--list` shows them. Repeatable.
    #[arg(long = "bound", value_name = "KEY=VALUE", requires = "subject")]
    bounds: Vec<String>,
    /// Save the first counterexample, for `--replay` and `diarchy explore`.
    #[arg(long, value_name = "FILE")]
    trace_out: Option<PathBuf>,
    /// Take the steps of a saved counterexample again. Exits 1 if it still breaks a property.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["models", "all", "trace_out"])]
    replay: Option<PathBuf>,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Holds => Self::Yes,
            Verdict::Violated => Self::No,
            Verdict::CutOff => Self::CutOff,
        }
    }
}

impl Check {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let out = &mut io::stdout().lock();
        if let Some(path) = &self.replay {
            return self.replay(path, out);
        }
        if let Some(dir) = &self.cluster {
            return Ok(self.check_cluster(dir, out)?.into());
        }
        let models = self.chosen()?;
        if self.list {
            self.list(&models, out)?;
            return Ok(Outcome::Yes);
        }
        Ok(self.check(&models, out)?.into())
    }

    /// Prints each model's report, and gives the worst verdict.
    fn check(&self, models: &[Arc<dyn Model>], out: &mut impl Write) -> anyhow::Result<Verdict> {
        let mut unwritten_trace = self.trace_out.as_deref();
        // Better now than after a search of ten minutes.
        if let Some(folder) = unwritten_trace.and_then(Path::parent)
            && !Path::new(".").join(folder).is_dir()
        {
            bail!("cannot save a trace: there is no folder {}; create it", folder.display());
        }
        let mut worst = Verdict::Holds;
        running::check_each(models, self.threads(), self.timeout, |about, report| {
            if self.json {
                writeln!(out, "{}", to_json(about, &report))?;
            } else {
                describe(about, &report, out)?;
            }
            if let Some(counterexample) = &report.counterexample
                && let Some(path) = unwritten_trace.take()
            {
                fs::write(path, Trace::new(about, &counterexample.steps).to_json())
                    .with_context(|| format!("cannot save the trace as {}", path.display()))?;
            }
            worst = worst.max(report.verdict);
            Ok(())
        })?;
        if let Some(path) = unwritten_trace {
            writeln!(io::stderr(), "no counterexample, so {} was not written", path.display())?;
        }
        Ok(worst)
    }

    fn threads(&self) -> usize {
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(cores, |threads| threads.get().into())
    }

    fn chosen(&self) -> anyhow::Result<Vec<Arc<dyn Model>>> {
        if !self.models.is_empty() {
            return Ok(self
                .models
                .iter()
                .map(|it| models::find(it, &self.bounds))
                .try_collect()?);
        }
        let is_wanted = |it: &About| self.list || it.quick || self.all && !it.is_flawed();
        Ok(models::all().into_iter().filter(|model| is_wanted(model.about())).collect())
    }

    fn list(&self, models: &[Arc<dyn Model>], out: &mut impl Write) -> io::Result<()> {
        let mut table = Table::new();
        table.set_content_arrangement(ContentArrangement::Dynamic);
        table.set_header(["model", "set", "nodes", "scope"]);
        for about in models.iter().map(|model| model.about()) {
            let set = match (about.is_flawed(), about.quick) {
                (true, _) => "flawed",
                (false, true) => "quick",
                (false, false) => "deep",
            };
            let row = [&about.name, set, &about.nodes.len().to_string(), &about.scope];
            if self.json {
                let line = json!({
                    "model": about.name, "flawed": about.is_flawed(), "quick": about.quick,
                    "nodes": about.nodes.len(), "scope": about.scope, "breaks": about.breaks,
                    "properties": about.properties,
                });
                writeln!(out, "{line}")?;
            } else if io::stdout().is_terminal() {
                table.add_row(row);
            } else {
                writeln!(out, "{}", row.join("\t"))?;
            }
        }
        if table.is_empty() { Ok(()) } else { writeln!(out, "{table}") }
    }

    fn replay(&self, path: &Path, out: &mut impl Write) -> anyhow::Result<Outcome> {
        let context = || format!("cannot replay {}", path.display());
        let trace = Trace::read(path).with_context(context)?;
        let model = models::find(&trace.model, &trace.bounds).with_context(context)?;
        let replay = trace.replay(&*model).with_context(context)?;
        let findings = replay.positions[replay.steps.len()].findings();
        let violations = findings.into_iter().filter_map(|it| it.violation).collect_vec();
        if self.json {
            let steps = replay.steps.len();
            let line =
                json!({"model": trace.model, "trace_steps": steps, "violations": violations});
            writeln!(out, "{line}")?;
        } else {
            describe_steps(&replay.steps, &violations, out)?;
        }
        Ok(if violations.is_empty() { Outcome::Yes } else { Outcome::No })
    }
}
