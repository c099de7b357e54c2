//! `submit` of a file of orders through `risk` and `matching`, until the last trade is read.

#[path = "../../src/cli/demo/orders.rs"]
mod made_up;

use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};
use diarchy::apps::{Matching, Risk};
use diarchy::protocol::Index;
use diarchy::service::{Application, Outputs};
use itertools::Itertools;

use crate::rivals::Rivals;
use crate::support::ours::{Build, Diarchy};
use crate::support::report::Target::AtLeast;
use crate::support::report::number;
use crate::support::run::full_or_quick;
use crate::support::servers::Layout;
use crate::support::work::in_turns;

/// One trade, which leaves the book empty.
const FIRST_TRADE: [&str; 2] = ["1,1,1,1,100,-1", "1,1,2,1,100,1"];

pub fn run(rivals: &mut Rivals) -> Result<()> {
    let (kind, text) = match env::var("DIARCHY_ORDERS") {
        Ok(path) => ("real", fs::read_to_string(&path).context(path)?),
        Err(_) => ("made-up", made_up::generate(100_000).join("\n")),
    };
    let rows = text.lines().take(full_or_quick(usize::MAX, 2000)).collect_vec();
    let trades = count_trades(FIRST_TRADE.iter().chain(&rows).copied())? - 1;
    let file = rows.join("\n") + "\n";
    let rates = in_turns(&rivals.builds, |it| Ok(rows.len() as f64 / time(it, &file, trades)?))?;
    let count = number(rows.len() as f64);
    let work = format!("`submit` of {count} {kind} orders through `risk` and `matching`, a second");
    rivals.ratio(&work, rates, AtLeast(2.5));
    Ok(())
}

fn count_trades<'a>(mut rows: impl Iterator<Item = &'a str>) -> Result<usize> {
    let (mut risk, mut matching) = (Risk::default(), Matching::default());
    rows.try_fold(0, |count, row| match apply(&mut risk, row)? {
        0 => Ok(count),
        _ => Ok(count + apply(&mut matching, row)?),
    })
}

/// Gives the number of outputs.
fn apply(application: &mut dyn Application, row: &str) -> Result<usize> {
    let mut outputs = Outputs::default();
    outputs.begin(Index(1));
    application.apply(row.as_bytes(), &mut outputs).map_err(anyhow::Error::from_boxed)?;
    Ok(outputs.take(Index(1)).outputs().count())
}

/// In seconds. The pipeline is new, since an order's id may be used only once.
fn time(build: &Build, orders: &str, trades: usize) -> Result<f64> {
    let layout = Layout::three_sites()?;
    let risk = Diarchy::start(build, &layout, &["--app=risk"], None)?;
    let upstream = format!("--upstream={}", risk.folder().display());
    let matching = Diarchy::start(build, &layout, &["--app=matching", &upstream], None)?;
    let (mut writer, mut reader) = (risk.writer()?, matching.reader()?);
    FIRST_TRADE.iter().try_for_each(|row| writer.write(row.as_bytes()))?;
    reader.read()?;

    let file = risk.folder().join("orders.csv");
    fs::write(&file, orders)?;
    rustix::fs::sync();
    let mut submit = risk.command("submit");
    let start = Instant::now();
    // The trades are read meanwhile, so that a full pipe holds nothing up.
    let reading = std::thread::spawn(move || (0..trades).try_for_each(|_| reader.read()));
    layout.output(submit.arg(file))?;
    reading.join().ok().context("the reader has crashed")??;
    Ok(start.elapsed().as_secs_f64())
}
