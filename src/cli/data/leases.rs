//! `diarchy leases`: who holds each lease, and who waits.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use comfy_table::{Table, presets};
use diarchy::client::{Client, Error};
use diarchy::service::leases::{ContenderStatus, LeaseStatus, Token};
use serde::Serialize;

use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, answer_no, note, printable};

const COLUMNS: [&str; 7] = ["lease", "id", "state", "token", "progress", "faults", "priority"];

/// List each lease's holder, and those that wait for it, the best first.
#[derive(clap::Args)]
pub struct Leases {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// Only this lease; then the exit code is 1 if nobody holds it
    name: Option<String>,
    /// List them again at each change, and never end
    #[arg(long, short, visible_alias = "watch")]
    follow: bool,
    /// Print each list as one JSON object on a line
    #[arg(long)]
    json: bool,
    /// Give up after this long with no answer; with --follow, only warn
    #[arg(long, value_name = "D", default_value = "10s", value_parser = duration::parse)]
    timeout: Duration,
}

#[derive(Serialize)]
struct Document<'a> {
    leases: Vec<Lease<'a>>,
}

#[derive(Serialize)]
struct Lease<'a> {
    name: &'a str,
    token: Option<Token>,
    holder: Option<Contender<'a>>,
    waiting: Vec<Contender<'a>>,
}

#[derive(Serialize)]
struct Contender<'a> {
    id: &'a str,
    progress: u64,
    faults: u32,
    priority: i64,
    ttl_seconds: f64,
}

impl Leases {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect(&self.dir)?.with_timeout(self.timeout);
        let (mut watch, mut has_warned) = (client.leases(self.name.as_deref())?, false);
        if self.follow {
            super::tail::end_with_the_pipe()?;
        }
        loop {
            match watch.next_list() {
                Ok(leases) => {
                    self.print(&leases)?;
                    has_warned = false;
                    if !self.follow {
                        let is_held = leases.iter().any(|lease| lease.holder.is_some());
                        return Ok(if is_held || self.name.is_none() {
                            Outcome::Yes
                        } else {
                            Outcome::No
                        });
                    }
                }
                Err(Error::TimedOut(_)) if has_warned => {}
                Err(Error::TimedOut(stall)) if self.follow => {
                    note(format_args!("still waiting: {stall}"));
                    has_warned = true;
                }
                Err(Error::TimedOut(stall)) => {
                    let remedy = "see `diarchy status`";
                    return answer_no(format!(
                        "cannot list the leases: {stall}\n  remedy: {remedy}"
                    ));
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn print(&self, leases: &[LeaseStatus]) -> io::Result<()> {
        if self.json {
            let mut out = Records::new();
            out.json(&Document { leases: leases.iter().map(Lease::from).collect() })?;
            return out.flush();
        }
        let (mut out, rows) = (io::stdout().lock(), leases.iter().flat_map(rows));
        if leases.is_empty() {
            note("no controller is registered");
        } else if out.is_terminal() {
            let mut table = Table::new();
            table.load_style(presets::UTF8_FULL_CONDENSED).set_header(COLUMNS);
            table.add_rows(rows.map(|row| row.map(|cell| printable(cell.as_bytes()))));
            writeln!(out, "{table}")?;
        } else {
            writeln!(out, "{}", COLUMNS.join("\t"))?;
            rows.into_iter().try_for_each(|row| writeln!(out, "{}", row.join("\t")))?;
        }
        if self.follow { writeln!(out) } else { Ok(()) }
    }
}

fn rows(lease: &LeaseStatus) -> impl Iterator<Item = [String; 7]> {
    let holder = lease.holder.iter().map(|(token, it)| (it, "holding", token.to_string()));
    let waiting = lease.waiting.iter().map(|it| (it, "waiting", "-".into()));
    holder.chain(waiting).map(|(it, state, token)| {
        let (progress, faults) = (it.progress.to_string(), it.faults.to_string());
        let (name, id) = (lease.name.clone(), it.id.clone());
        [name, id, state.into(), token, progress, faults, it.priority.to_string()]
    })
}

impl<'a> From<&'a LeaseStatus> for Lease<'a> {
    fn from(LeaseStatus { name, holder, waiting }: &'a LeaseStatus) -> Self {
        Self {
            name,
            token: holder.as_ref().map(|&(token, _)| token),
            holder: holder.as_ref().map(|(_, holder)| holder.into()),
            waiting: waiting.iter().map(Contender::from).collect(),
        }
    }
}

impl<'a> From<&'a ContenderStatus> for Contender<'a> {
    fn from(status: &'a ContenderStatus) -> Self {
        let ContenderStatus { ref id, ttl, progress, faults, priority } = *status;
        Self { id, progress, faults, priority, ttl_seconds: ttl.as_secs_f64() }
    }
}
