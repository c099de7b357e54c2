//! `diarchy simulate`: seeded runs of whole clusters under faults.

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroU8;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use diarchy::protocol::Settings;
use diarchy::simulation::{ClusterPlan, Plan, Reach, Sweep, Workload, sweep};
use indicatif::{HumanCount, ProgressBar};
use serde_json::{Map, Value, json};

use super::program::{self, ProgramArgs};
use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::note;

/// Run clusters of 3 to 15 nodes on virtual time, under faults drawn from each seed.
///
/// Exits 0 if every seed passes, and otherwise 1, naming the seeds that fail. With a program,
/// it names the first message whose result differs.
#[derive(clap::Args)]
pub struct Simulate {
    /// The seeds from A up to B, without B.
    #[arg(long, value_name = "A..B", value_parser = parse_seeds, default_value = "0..1000")]
    seeds: Range<u64>,
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
    /// Save the first failing seed, shrunk, for `diarchy explore`; if none fails, the first seed.
    #[arg(long, value_name = "FILE")]
    trace_out: Option<PathBuf>,
    /// How many seeds run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
    /// Also show how often each rule and each fault was reached.
    #[arg(long)]
    reached: bool,
    /// Make the disks forget what they have flushed, to see the checks fail.
    #[arg(long)]
    lying_disks: bool,
    /// Run a pipeline of this many clusters, with faults in all.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=4), conflicts_with = "idle")]
    stages: Option<u8>,
    /// Leave five nodes alone for this long instead, with no client and no fault.
    #[arg(long, value_name = "D", value_parser = duration::parse)]
    idle: Option<Duration>,
    #[command(flatten)]
    program: ProgramArgs,
}

fn parse_seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let parse = |(first, end): (&str, &str)| Some(first.parse().ok()?..end.parse().ok()?);
    match text.split_once("..").and_then(parse) {
        Some(seeds) if seeds.is_empty() => {
            Err("that is no seed, since B is left out; for seed 7, write 7..8")
        }
        seeds => seeds.ok_or("write two whole numbers, such as 0..1000"),
    }
}

impl Simulate {
    pub fn run(self) -> anyhow::Result<Outcome> {
        // Better now than after a long run.
        if let Some(folder) = self.trace_out.as_deref().and_then(Path::parent)
            && !Path::new(".").join(folder).is_dir()
        {
            bail!("cannot save a trace: there is no folder {}; create it", folder.display());
        }
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = self.threads.map_or(cores, |threads| threads.get().into());
        if let Some(program) = self.program.program()? {
            return program::test(&program, self.seeds, threads, self.json);
        }
        let progress = ProgressBar::new(self.seeds.end - self.seeds.start);
        let started = Instant::now();
        let sweep = sweep(self.seeds.clone(), threads, |seed| {
            progress.inc(1);
            self.plan(seed)
        });
        let seconds = started.elapsed().as_secs_f64();
        progress.finish_and_clear();

        if let Some(path) = &self.trace_out {
            self.save(sweep.failed.keys().next().copied().unwrap_or(self.seeds.start), path)?;
        }
        let out = &mut io::stdout().lock();
        if self.json {
            print_json(&sweep, seconds, out)
        } else {
            self.print(&sweep, seconds, out)
        }?;
        Ok(if sweep.failures == 0 { Outcome::Yes } else { Outcome::No })
    }

    fn plan(&self, seed: u64) -> Plan {
        let workload = Workload::default();
        let plan = match self.idle {
            Some(length) => {
                let settings = Settings { min_sites: 2, ..Settings::default() };
                Plan::quiet(seed, ClusterPlan::new(&[2, 2, 1], 1, settings, &workload), length)
            }
            None => match self.stages {
                Some(stages) => Plan::draw_pipeline(seed, &vec![workload; stages.into()]),
                None => Plan::draw(seed, &workload),
            },
        };
        if self.lying_disks { plan.with_lying_disks() } else { plan }
    }

    fn save(&self, seed: u64, path: &Path) -> anyhow::Result<()> {
        let (outcome, mut recordings) = self.plan(seed).shrink().record();
        let recording = recordings.swap_remove(outcome.failure.map_or(0, |it| it.cluster));
        let saved = File::create(path).and_then(|file| recording.write(file));
        saved.with_context(|| format!("cannot save the trace as {}", path.display()))?;
        let (steps, faults) = (recording.moments.len(), recording.notes.len());
        note(format_args!(
            "saved seed {seed} as {}: {steps} steps, {faults} faults",
            path.display()
        ));
        if let Some(failure) = &recording.failure {
            recording.notes.iter().chain([failure]).for_each(|line| note(format_args!("  {line}")));
        }
        Ok(())
    }

    fn print(&self, sweep: &Sweep, seconds: f64, out: &mut impl Write) -> io::Result<()> {
        for (seed, failure) in &sweep.failed {
            writeln!(out, "seed {seed} fails {failure}")?;
        }
        for &reach in Reach::ALL.iter().filter(|_| self.reached) {
            let count = HumanCount(sweep.reached.count(reach)).to_string();
            writeln!(out, "{count:>15}  {}", reach.name())?;
        }
        writeln!(
            out,
            "{} of {} seeds pass: {} elections in {} simulated seconds, in {seconds:.2} s; digest {:016x}",
            HumanCount(sweep.runs - sweep.failures),
            HumanCount(sweep.runs),
            HumanCount(sweep.reached.count(Reach::Election)),
            HumanCount(sweep.simulated.as_secs()),
            sweep.digest
        )
    }
}

fn print_json(sweep: &Sweep, seconds: f64, out: &mut impl Write) -> io::Result<()> {
    for (seed, failure) in &sweep.failed {
        let line =
            json!({"seed": seed, "property": failure.property, "sentence": failure.sentence});
        writeln!(out, "{line}")?;
    }
    let counted = |&reach: &Reach| (reach.name().into(), sweep.reached.count(reach).into());
    let summary = json!({
        "runs": sweep.runs,
        "failures": sweep.failures,
        "elections": sweep.reached.count(Reach::Election),
        "simulated_seconds": sweep.simulated.as_secs_f64(),
        "seconds": seconds,
        "digest": format!("{:016x}", sweep.digest),
        "reached": Reach::ALL.iter().map(counted).collect::<Map<String, Value>>(),
    });
    writeln!(out, "{summary}")
}
