//! `diarchy load`: measures throughput and latency.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::RangedU64ValueParser;
use diarchy::client::Access;
use diarchy::operations::load::{Figures, Run};
use diarchy::service::{MAX_MESSAGE, MAX_SESSIONS};

use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::answer_no;

/// Well short of the table of sessions, so that a run pushes out nobody else's.
const MOST_CLIENTS: u64 = MAX_SESSIONS as u64 / 4;

/// Commit made-up messages as fast as possible, or at a given rate, and print what that took.
#[derive(clap::Args)]
pub struct Load {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// How many sessions; without --rate, each has one message in flight
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = between(1, MOST_CLIENTS))]
    clients: usize,
    /// How many connections the clients are spread over
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = between(1, MOST_CLIENTS))]
    connections: usize,
    /// The length of each message
    #[arg(long, value_name = "BYTES", default_value_t = 128, value_parser = between(0, MAX_MESSAGE as u64))]
    size: usize,
    /// How long to send for
    #[arg(long, value_name = "S", default_value = "10", value_parser = seconds)]
    seconds: Duration,
    /// Messages a second over all clients, each timed from when it was due
    #[arg(long, value_name = "R", value_parser = rate)]
    rate: Option<f64>,
    /// How long to wait for the sessions to open, and for the last replies
    #[arg(long, value_name = "D", default_value = "10s", value_parser = duration::parse)]
    timeout: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn between(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn seconds(text: &str) -> Result<Duration, String> {
    let length = duration::parse(&format!("{text}s")).or_else(|_| duration::parse(text));
    length.ok().filter(|length| !length.is_zero()).ok_or("write a number above 0, as in 10".into())
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| (0.001..=1e9).contains(rate));
    rate.ok_or("write a number from 0.001 to 1000000000, as in 5000")
}

impl Load {
    pub fn run(self) -> anyhow::Result<Outcome> {
        ensure!(
            self.connections <= self.clients,
            "--connections is more than --clients\n  remedy: give each connection a client"
        );
        let run = Run::open(
            Access::client(&self.dir)?,
            (self.clients, self.connections),
            self.size,
            self.timeout,
        )?;
        let figures = match (run, self.rate) {
            (Err(why), _) => {
                return answer_no(format_args!(
                    "cannot start: {why}\n  remedy: see `diarchy status`"
                ));
            }
            (Ok(run), None) => run.closed_loop(self.seconds, self.timeout)?,
            (Ok(run), Some(rate)) => run.open_loop(rate, self.seconds, self.timeout)?,
        };
        self.print(&figures)?;
        match figures.errors {
            0 => Ok(Outcome::Yes),
            errors => answer_no(format_args!(
                "{errors} messages were not answered\n  remedy: see `diarchy status`, or lower the load"
            )),
        }
    }

    fn print(&self, figures: &Figures) -> anyhow::Result<()> {
        let Figures { ops, errors, ops_per_second, p50_us, p99_us, max_us, seconds, .. } = figures;
        let text = match self.json {
            true => serde_json::to_string(figures)?,
            false => format!(
                "{ops} messages in {seconds:.1} s, {ops_per_second:.0} a second, {errors} errors\n\
                 latency: p50 {p50_us} µs, p99 {p99_us} µs, max {max_us} µs"
            ),
        };
        Ok(writeln!(io::stdout(), "{text}")?)
    }
}
