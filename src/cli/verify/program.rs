//! `diarchy simulate -- PROGRAM`: tests an application in any language.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use diarchy::config::Cluster;
use diarchy::service::access::{DEFAULT_CLIENT, MAX_CLIENTS, Rights};
use diarchy::simulation::{Finding, Program, Verdict};
use indicatif::{HumanCount, ProgressBar};
use serde_json::json;

use crate::cli::data::submit::Lines;
use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, printable};

/// A longer message is cut short on the screen. Its line says which it is.
const SHOWN: usize = 200;

#[derive(clap::Args)]
pub struct ProgramArgs {
    /// The messages for PROGRAM, one a line, as for `submit`.
    #[arg(long, value_name = "FILE", requires = "program")]
    messages: Option<PathBuf>,
    /// Give PROGRAM the app_settings of this cluster folder.
    #[arg(long, value_name = "DIR", requires = "program")]
    cluster: Option<PathBuf>,
    /// The clients who send the messages, at random
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', default_value = DEFAULT_CLIENT, requires = "program")]
    senders: Vec<String>,
    /// How long PROGRAM may be silent on a message.
    #[arg(long, value_name = "D", default_value = "10s", value_parser = duration::parse, requires = "program")]
    app_timeout: Duration,
    /// Test this application instead: that it is deterministic, and that its snapshots are whole.
    #[arg(last = true, requires = "messages")]
    #[arg(conflicts_with_all = ["trace_out", "reached", "lying_disks", "stages", "idle"])]
    program: Vec<OsString>,
}

impl ProgramArgs {
    /// None if no program was given.
    pub fn program(&self) -> anyhow::Result<Option<Program>> {
        let Some(file) = &self.messages else { return Ok(None) };
        ensure!(!self.app_timeout.is_zero(), "--app-timeout must be above 0");
        let messages = read(file).with_context(|| format!("cannot use {}", file.display()))?;
        let cluster = self.cluster.as_ref().map(Cluster::load).transpose()?;
        let settings =
            serde_json::to_string(&cluster.map(|it| it.app_settings).unwrap_or_default())?;
        let (command, patience) = (self.program.clone(), self.app_timeout);
        let senders = Vec::from_iter(BTreeSet::from_iter(self.senders.iter().cloned()));
        ensure!(senders.len() <= MAX_CLIENTS, "--senders takes up to {MAX_CLIENTS} names");
        for name in senders.iter().filter(|&name| name != DEFAULT_CLIENT) {
            Rights::ALL.check(name).with_context(|| format!("cannot use the sender {name:?}"))?;
        }
        Ok(Some(Program { command, patience, settings, messages, senders }))
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<(u64, Bytes)>> {
    let (mut lines, mut messages) =
        (Lines::new(BufReader::new(File::open(file)?), false), Vec::new());
    while let Some((number, message)) = lines.next()? {
        messages.push((number, Bytes::copy_from_slice(message)));
    }
    ensure!(!messages.is_empty(), "it holds no message\n  remedy: write one on each line");
    Ok(messages)
}

pub fn test(
    program: &Program,
    seeds: Range<u64>,
    threads: usize,
    is_json: bool,
) -> anyhow::Result<Outcome> {
    let (progress, started) = (ProgressBar::new(seeds.end - seeds.start), Instant::now());
    let verdict = program.sweep(seeds, threads, || progress.inc(1)).map_err(|why| {
        anyhow!("{why}\n  remedy: give a program that answers the frames of docs/applications.md")
    });
    progress.finish_and_clear();
    let Verdict { runs, messages, lines_drawn, finding } = verdict?;
    let (lines, seconds) = (program.messages.len(), started.elapsed().as_secs_f64());
    if is_json {
        let mut out = Records::new();
        finding.iter().try_for_each(|finding| out.json(&finding_json(finding)))?;
        out.json(&json!({
            "runs": runs,
            "failures": finding.iter().count(),
            "messages": messages,
            "lines": lines,
            "lines_drawn": lines_drawn,
            "seconds": seconds,
        }))?;
        out.flush()?;
    } else if let Some(finding) = &finding {
        let (seed, property) = (finding.seed, finding.property());
        writeln!(io::stdout(), "seed {seed} fails {property}: {}", sentence(finding))?;
        let message = printable(&finding.message[..SHOWN.min(finding.message.len())]);
        let (difference, remedy) = (printable(finding.difference.as_bytes()), finding.remedy());
        writeln!(io::stdout(), "  message: {message}\n  {difference}\n  remedy: {remedy}")?;
    } else {
        let (runs, messages) = (HumanCount(runs), HumanCount(messages));
        writeln!(
            io::stdout(),
            "{runs} of {runs} seeds pass: {messages} messages from {lines_drawn} of {lines} lines, in {seconds:.2} s"
        )?;
    }
    Ok(if finding.is_none() { Outcome::Yes } else { Outcome::No })
}

fn sentence(finding: &Finding) -> String {
    let (number, line) = (finding.lines.len(), finding.lines.last().unwrap_or(&0));
    format!("message {number} of the run, from line {line}, {}", finding.cause())
}

fn finding_json(finding: &Finding) -> serde_json::Value {
    json!({
        "seed": finding.seed,
        "property": finding.property(),
        "sentence": sentence(finding),
        "line": finding.lines.last(),
        "message": String::from_utf8_lossy(&finding.message),
        "difference": finding.difference,
        "remedy": finding.remedy(),
        "lines_sent": finding.lines,
    })
}
