//! Times queries, keys, keyed messages and leases through each interface, against three real
//! nodes, in one run.
//!
//! PYTHON must name an interpreter that has the `diarchy` package.

mod calls;
#[path = "../support/interfaces.rs"]
mod support;
mod waits;

use std::time::{Duration, Instant};

use anyhow::Result;
use support::local::Local;
use support::process::output;
use support::report::Table;
use support::run::{self, full_or_quick};

fn span() -> Duration {
    Duration::from_millis(full_or_quick(500, 20))
}

/// How often it is done in a second. It is done at least once.
fn rate(mut once: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, span, mut count) = (Instant::now(), span(), 0.0);
    while count == 0.0 || start.elapsed() < span {
        once()?;
        count += 1.0;
    }
    Ok(count / start.elapsed().as_secs_f64())
}

/// The rates of the blocking client, and of asyncio.
fn in_python(cluster: &Local, work: &str, argument: &str) -> Result<[f64; 2]> {
    let mut script = cluster.python("reads/calls.py")?;
    script.args([&span().as_secs_f64().to_string(), work, argument]);
    Ok(serde_json::from_slice(&output(&mut script)?)?)
}

fn table(corner: &str) -> Table {
    Table::new(&[corner, "Rust", "Rust, async", "Python", "asyncio", "HTTP", "command"])
}

fn main() -> Result<()> {
    if !run::is_wanted() {
        return Ok(());
    }
    calls::run(&Local::start(3, "matching")?)?.publish("calls")?;
    waits::run(&Local::start(3, "log")?)?.publish("waits")
}
