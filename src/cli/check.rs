//! `diarchy check`: visit every state of some models.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use comfy_table::{ContentArrangement, Table};
use diarchy::models::{
    self, About, Control, Counterexample, Model, Report, Step, Trace, Verdict, Violation,
};
use indicatif::{HumanCount, ProgressBar};
use itertools::Itertools;
use serde_json::json;

use super::duration;
use super::outcome::Outcome;

/// Visit every state of the named models, or of the quick ones.
///
/// Exits 0 if all hold, 1 if one is violated, and 3 if one was cut off.
#[derive(clap::Args)]
pub struct Check {
    /// The models to check; `--list` shows them.
    #[arg(value_name = "MODEL")]
    models: Vec<String>,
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
    /// How many threads search. The default is one for each core.
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
    /// Change a bound of the named models, such as `terms=3`; `--list` shows them. Repeatable.
    #[arg(long = "bound", value_name = "KEY=VALUE", requires = "models")]
    bounds: Vec<String>,
    /// Save the first counterexample, for `--replay` and `diarchy explore`.
    #[arg(long, value_name = "FILE")]
    trace_out: Option<PathBuf>,
    /// Take the steps of a saved counterexample again. Exits 1 if it still breaks a property.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["models", "all", "trace_out"])]
    replay: Option<PathBuf>,
}

impl Check {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let out = &mut io::stdout().lock();
        if let Some(path) = &self.replay {
            return self.replay(path, out);
        }
        let models = self.chosen()?;
        if self.list {
            self.list(&models, out)?;
            return Ok(Outcome::Yes);
        }
        let mut unwritten_trace = self.trace_out.as_deref();
        // Better now than after a search of ten minutes.
        if let Some(folder) = unwritten_trace.and_then(Path::parent)
            && !Path::new(".").join(folder).is_dir()
        {
            bail!("cannot save a trace: there is no folder {}; create it", folder.display());
        }
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = self.threads.map_or(cores, |threads| threads.get().into());
        let mut worst = Verdict::Holds;
        for model in &models {
            let about = model.about();
            let report = with_progress(&**model, &Control::new(threads, self.timeout));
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
        }
        if let Some(path) = unwritten_trace {
            writeln!(io::stderr(), "no counterexample, so {} was not written", path.display())?;
        }
        Ok(match worst {
            Verdict::Holds => Outcome::Yes,
            Verdict::Violated => Outcome::No,
            Verdict::CutOff => Outcome::CutOff,
        })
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

/// A terminal gets a spinner, and anything else a line now and then.
pub fn with_progress(model: &dyn Model, control: &Control) -> Report {
    let began = Instant::now();
    let spinner = ProgressBar::new_spinner();
    let pause = Duration::from_millis(if spinner.is_hidden() { 10_000 } else { 100 });
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                let (name, states) = (&model.about().name, HumanCount(control.states()));
                let line = format!("{name}: {states} states after {} s", began.elapsed().as_secs());
                if spinner.is_hidden() {
                    // Progress that cannot be shown is no reason to stop.
                    let _ = writeln!(io::stderr(), "{line}");
                }
                spinner.set_message(line);
            }
            spinner.finish_and_clear();
        });
        let _running = running;
        model.check(control)
    })
}

fn to_json(about: &About, report: &Report) -> serde_json::Value {
    let properties = report.properties.iter();
    let properties = properties.map(|(name, verdict)| json!({"name": name, "verdict": verdict}));
    let found = report.counterexample.as_ref();
    json!({
        "model": about.name,
        "verdict": report.verdict,
        "states": report.states,
        "seconds": report.elapsed.as_secs_f64(),
        "properties": properties.collect_vec(),
        "trace_steps": found.map(|it| it.steps.len()),
        "trace_is_shortest": found.map(|it| it.shortest),
        "trace": found.map(|it| it.steps.iter().map(Step::sentence).collect_vec()),
        "violation": found.map(|it| &it.violation),
        "collision_chance": report.collision_chance(),
    })
}

fn describe(about: &About, report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (states, seconds) = (HumanCount(report.states), report.elapsed.as_secs_f64());
    writeln!(out, "{}: {} ({states} states, {seconds:.1} s)", about.name, report.verdict)?;
    writeln!(out, "  scope: {}", about.scope)?;
    let groups = [
        ("holds", Verdict::Holds, false),
        ("reached", Verdict::Holds, true),
        ("violated", Verdict::Violated, false),
        ("never reached, so the model proves too little", Verdict::Violated, true),
        ("not known", Verdict::CutOff, false),
    ];
    for (label, verdict, witnesses) in groups {
        let names =
            report.those(verdict).iter().filter(|it| it.is_witness() == witnesses).join(" ");
        if !names.is_empty() {
            writeln!(out, "  {label}: {names}")?;
        }
    }
    if report.verdict == Verdict::CutOff {
        writeln!(out, "  this is no pass: raise --timeout, or lower a --bound")?;
    }
    if report.collision_chance() > 1e-4 {
        let percent = 100.0 * report.collision_chance();
        writeln!(out, "  chance that a hash collision hid a state: {percent:.2}%")?;
    }
    if let Some(Counterexample { violation, steps, shortest }) = &report.counterexample {
        let which = if *shortest { "a shortest" } else { "perhaps not the shortest" };
        writeln!(out, "  counterexample ({which}):")?;
        describe_steps(steps, std::slice::from_ref(violation), out)?;
    }
    writeln!(out)
}

fn describe_steps(steps: &[Step], broken: &[Violation], out: &mut impl Write) -> io::Result<()> {
    for (number, step) in (1..).zip(steps) {
        writeln!(out, "  {number:>3}. {}", step.sentence())?;
    }
    if broken.is_empty() {
        writeln!(out, "  no property is broken")?;
    }
    broken.iter().try_for_each(|it| writeln!(out, "  {} is broken: {}", it.property, it.sentence))
}
