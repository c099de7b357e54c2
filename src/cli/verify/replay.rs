//! `diarchy replay`: take a recorded run through the core again, and judge it.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use diarchy::models::{Properties, Recording, Review, TraceFile};
use diarchy::simulation::{Coverage, Merged, merge};
use serde_json::json;

use crate::cli::outcome::Outcome;
use crate::cli::printing::Records;

/// Merge the records of `node --record`, replay them through the core, and check the properties.
///
/// Exits 0 if the effects are identical and every property holds, and otherwise 1.
#[derive(clap::Args)]
pub struct Replay {
    /// Cluster folders or record folders, from any of the hosts; or one trace of a run.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    /// Save the merged run, for `diarchy explore`. It holds the messages that were recorded.
    #[arg(long, value_name = "FILE")]
    trace_out: Option<PathBuf>,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let Merged { recording, nodes } = self.read()?;
        let review = Review::of(&recording)?;
        if let Some(path) = &self.trace_out {
            let saved = super::private::create(path).and_then(|file| recording.write(file));
            saved.with_context(|| format!("cannot save the trace as {}", path.display()))?;
        }
        let is_identical = review.parted_at.is_none() && recording.divergences().next().is_none();
        // Only the safety properties can be judged again from the cores' inputs.
        let is_safety =
            |text: &str| Properties::SAFETY.iter().any(|it| text.starts_with(it.name()));
        let verdict = if !review.violations.is_empty() {
            "violated"
        } else if recording.failure.as_deref().is_some_and(|failure| !is_safety(failure)) {
            "failed"
        } else if is_identical {
            "holds"
        } else {
            "diverged"
        };
        if self.json {
            let mut out = Records::new();
            out.json(&json!({
                "verdict": verdict,
                "failure": recording.failure,
                "steps": recording.moments.len(),
                "elections": review.elections,
                "commit": review.committed,
                "violations": review.violations,
                "nodes": nodes,
            }))?;
            out.flush()?;
        } else {
            describe(&recording, &nodes, &review, &mut io::stdout().lock())?;
        }
        Ok(if verdict == "holds" { Outcome::Yes } else { Outcome::No })
    }

    fn read(&self) -> anyhow::Result<Merged> {
        let path = match &self.paths[..] {
            [path] if path.is_file() => path,
            folders => return Ok(merge(folders)?),
        };
        if path.extension().is_some_and(|extension| extension == "record") {
            bail!("{} is one file of a record; name its folder", path.display());
        }
        match TraceFile::read(path).with_context(|| format!("cannot open {}", path.display()))? {
            TraceFile::Run(recording) => Ok(Merged { recording: *recording, nodes: Vec::new() }),
            TraceFile::Path(_) => {
                bail!("{0} is a model's trace; run `diarchy check --replay {0}`", path.display())
            }
        }
    }
}

fn describe(
    run: &Recording,
    nodes: &[Coverage],
    review: &Review,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut say = |line: String| writeln!(out, "{}", line.replace(char::is_control, " "));
    for Coverage { name, steps, stretches, unreadable, divergence } in nodes {
        let verdict = divergence.as_ref().map_or("identical effects".into(), |step| {
            format!("then OTHER EFFECTS at {step}; was it recorded by another release?")
        });
        let noun = if *stretches == 1 { "stretch" } else { "stretches" };
        say(format!("{name}: {steps} steps in {stretches} unbroken {noun}, {verdict}"))?;
        if *unreadable > 0 {
            say(format!("{name}: {unreadable} bytes are cut short or damaged, and left out"))?;
        }
    }
    for divergence in run.divergences().filter(|_| nodes.is_empty()) {
        say(format!("it is cut short: {divergence}"))?;
    }
    let is_missing = |name: &str| !nodes.is_empty() && nodes.iter().all(|node| node.name != name);
    for member in run.founding.members.iter().filter(|member| is_missing(&member.name)) {
        say(format!("{}: no record, so what it stored is taken on trust", member.name))?;
    }
    let (steps, span) =
        (run.moments.len(), run.moments.last().map(|it| it.time()).unwrap_or_default());
    let Review { elections, committed, violations, parted_at } = review;
    say(format!(
        "{steps} steps over {span:.1?}, {elections} elections, committed to index {committed}"
    ))?;
    if let Some(failure) = &run.failure {
        say(format!("when it was saved, it failed {failure}"))?;
    }
    violations.iter().try_for_each(|violation| say(format!("violated: {violation}")))?;
    if let Some(step) = parted_at {
        say(format!(
            "at step {step} a message arrives that this core does not send, so the run cannot be \
             judged; replay it with the release that saved it"
        ))?;
    } else if violations.is_empty() {
        say(format!("all {} safety properties hold", Properties::SAFETY.iter().count()))?;
    }
    Ok(())
}
