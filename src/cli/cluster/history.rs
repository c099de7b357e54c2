//! `diarchy history`: each election and roster change, with its reason.

use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use diarchy::client::summary::{Change, Claim, HistoryFollower};
use diarchy::client::{Client, Error};
use diarchy::service::HISTORY_KEPT;

use crate::cli::data::tail::end_with_the_pipe;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, answer_no, note};

/// Show each election, roster change and skip, with its time and its reason.
#[derive(clap::Args)]
pub struct History {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Go on to print each new change, and never end
    #[arg(long, short)]
    follow: bool,
}

const POLL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(2);

impl History {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect(&self.dir)?;
        if self.follow {
            return self.follow(&client.with_timeout(PATIENCE));
        }
        let history = match client.history() {
            Err(error @ Error::TimedOut(_)) => {
                let remedy = "start any one node; see `diarchy status`";
                return answer_no(format!("cannot read the history: {error}\n  remedy: {remedy}"));
            }
            history => history?,
        };
        if history.forgotten > 0 {
            let count = history.forgotten;
            note(format_args!("the latest {HISTORY_KEPT} are kept; {count} came before these"));
        }
        self.print(Change::all(history.records.iter().map(|it| &**it), &client.skips()?))?;
        Ok(Outcome::Yes)
    }

    fn follow(&self, client: &Client) -> anyhow::Result<Outcome> {
        end_with_the_pipe()?;
        let (mut follower, mut has_warned) = (HistoryFollower::default(), false);
        loop {
            match follower.update(client, &client.status()?) {
                Ok(()) => has_warned = false,
                Err(Error::TimedOut(_)) if has_warned => {}
                Err(Error::TimedOut(stall)) => {
                    note(format_args!("still waiting: {stall}"));
                    has_warned = true;
                }
                Err(error) => return Err(error.into()),
            }
            self.print(follower.take_settled())?;
            thread::sleep(POLL);
        }
    }

    fn print(&self, changes: impl IntoIterator<Item = Change>) -> io::Result<()> {
        if self.json {
            let mut out = Records::new();
            changes.into_iter().try_for_each(|change| out.json(&change))?;
            out.flush()
        } else {
            let mut out = io::stdout().lock();
            changes.into_iter().try_for_each(|change| print(&change, &mut out))
        }
    }
}

pub fn headline(Change { time, term, index, kind, reason, .. }: &Change) -> String {
    format!("{time}  term {term}  index {index}  {kind}: {reason}")
}

fn print(change: &Change, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", headline(change))?;
    for Claim { node, txid, faults, backed, standby, preferred } in &change.credentials {
        let faults = faults.map_or("standing aside".into(), |count| format!("faults {count}"));
        let marks = [(backed, ", backed"), (standby, ", standby"), (preferred, ", preferred site")];
        let marks: String = marks.iter().filter(|(is_set, _)| **is_set).map(|it| it.1).collect();
        let (term, index) = (txid.term, txid.index);
        writeln!(out, "    {node} said: last entry {index} of term {term}, {faults}{marks}")?;
    }
    if let Some(paused) = change.paused_ms {
        writeln!(out, "    commits paused for {paused}ms")?;
    }
    let (in_sync, voters) = (change.in_sync.join(", "), change.voters.join(", "));
    writeln!(out, "    processor {}; in sync: {in_sync}; voters: {voters}", change.processor)
}
