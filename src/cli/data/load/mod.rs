//! `diarchy load`: measures throughput and latency.

mod fleet;
mod run;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::RangedU64ValueParser;
use diarchy::client::Access;
use diarchy::net::resolver::resolve;
use diarchy::service::{MAX_MESSAGE, MAX_SESSIONS};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;

use self::fleet::Fleet;
use self::run::{Run, Tally};
use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::answer_no;

/// Well short of the table of sessions, so that a run pushes out nobody else's.
const MOST_CLIENTS: u64 = MAX_SESSIONS as u64 / 4;

/// Commits made-up messages as fast as it can, or at a given rate, and prints what that took.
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
    /// Print one object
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

#[derive(Serialize)]
struct Figures {
    ops: u64,
    errors: u64,
    ops_per_second: f64,
    p50_us: u64,
    p99_us: u64,
    max_us: u64,
    p999_us: u64,
    seconds: f64,
}

impl Load {
    pub fn run(self) -> anyhow::Result<Outcome> {
        ensure!(
            self.connections <= self.clients,
            "--connections is more than --clients\n  remedy: give each connection a client"
        );
        let run =
            Run::open(self.fleet()?, (self.clients, self.connections), self.size, self.timeout)?;
        let tally = match (run, self.rate) {
            (Err(why), _) => {
                return answer_no(format_args!(
                    "cannot start: {why}\n  remedy: see `diarchy status`"
                ));
            }
            (Ok(run), None) => run.closed_loop(self.seconds, self.timeout)?,
            (Ok(run), Some(rate)) => run.open_loop(rate, self.seconds, self.timeout)?,
        };
        self.print(&Figures::new(&tally))?;
        match tally.errors {
            0 => Ok(Outcome::Yes),
            errors => answer_no(format_args!(
                "{errors} messages were not answered\n  remedy: see `diarchy status`, or lower the load"
            )),
        }
    }

    fn fleet(&self) -> anyhow::Result<Fleet> {
        let mut access = Access::client(&self.dir)?;
        // Once here, and not on a thread for each node of each connection.
        access.cluster.nodes.retain_mut(|node| {
            resolve(&node.address).map(|address| node.address = address.to_string()).is_ok()
        });
        // If the limit stays low, the error below says so.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        Fleet::new(&access, self.connections).with_context(|| {
            format!(
                "cannot make {} connections; ask for fewer, or raise `ulimit -n`",
                self.connections
            )
        })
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

impl Figures {
    fn new(Tally { latencies, errors, elapsed, .. }: &Tally) -> Self {
        Self {
            ops: latencies.len(),
            errors: *errors,
            ops_per_second: latencies.len() as f64 / elapsed.as_secs_f64(),
            p50_us: latencies.value_at_quantile(0.5),
            p99_us: latencies.value_at_quantile(0.99),
            max_us: latencies.max(),
            p999_us: latencies.value_at_quantile(0.999),
            seconds: elapsed.as_secs_f64(),
        }
    }
}
