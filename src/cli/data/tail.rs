//! `diarchy tail`: prints the committed outputs.

use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::Duration;
use std::{process, thread};

use diarchy::client::{Client, Error, Reading};
use diarchy::json::OutputRecord;
use diarchy::protocol::NodeId;
use diarchy::service::{Output, Position, TailEnd, Topics, place_of};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use rustix::fs::{FileType, fstat};

use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, answer_no, note};

/// Print each committed output with its position.
#[derive(clap::Args)]
pub struct Tail {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// Start after this INDEX.ORDINAL [default: from the oldest kept]
    #[arg(long, value_name = "POSITION")]
    after: Option<Position>,
    /// Print only the outputs whose topic begins so; repeat it for several
    #[arg(long, value_name = "PREFIX")]
    topic: Vec<String>,
    /// Wait for new outputs, and never end
    #[arg(long, short)]
    follow: bool,
    /// Read what this node has applied, even with no majority
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Print one JSON object a line, which carries any bytes
    #[arg(long)]
    json: bool,
    /// Give up after this long with no progress; with --follow, only warn
    #[arg(long, value_name = "D", default_value = "10s", value_parser = duration::parse)]
    timeout: Duration,
}

impl Tail {
    pub fn run(self) -> anyhow::Result<Outcome> {
        // A node that is out of touch lets only an operator read, since it may miss a revocation.
        let operator = self.node.as_ref().and_then(|_| Client::connect_as_operator(&self.dir).ok());
        let client = operator.map_or_else(|| Client::connect(&self.dir), Ok)?;
        let client = client.with_timeout(self.timeout);
        let node = self.node.as_ref().map(|name| find(&client, name)).transpose()?;
        let mut tail = client.tail(Reading { after: self.after, follow: self.follow, node })?;
        if !self.topic.is_empty() {
            tail = tail.with_topics(Topics::new(&self.topic)?);
        }
        if self.follow {
            end_with_the_pipe()?;
        }
        let (mut out, mut reached, mut has_warned) = (Records::new(), self.after, false);
        while let Some(output) = tail.next() {
            match output {
                Ok(output) => {
                    self.print(&mut out, &output)?;
                    (reached, has_warned) = (Some(output.position), false);
                }
                Err(Error::TimedOut(_)) if has_warned => {}
                Err(Error::TimedOut(stall)) if self.follow => {
                    note(format_args!("still waiting: {stall}"));
                    has_warned = true;
                }
                Err(error @ (Error::TimedOut(_) | Error::Tail(_))) => {
                    let reached = if self.topic.is_empty() { reached } else { tail.position() };
                    if matches!(error, Error::Tail(TailEnd::Diverged)) {
                        name_stopped_nodes(&client)?;
                    }
                    return answer_no(explain(&error, reached));
                }
                Err(error) => return Err(error.into()),
            }
            if !tail.is_ready() {
                out.flush()?;
            }
        }
        Ok(Outcome::Yes)
    }

    fn print(&self, out: &mut Records, output: &Output) -> io::Result<()> {
        match self.json {
            true => out.json(&OutputRecord::from(output)),
            false => out.text(output.position, &output.bytes),
        }
    }
}

/// A member that joined later may be missing from this host's cluster file.
fn find(client: &Client, name: &str) -> anyhow::Result<NodeId> {
    client.cluster().node(name).map(|node| node.id).or_else(|unknown| {
        Ok(client.status()?.roster.named(name).map(|member| member.id).ok_or(unknown)?)
    })
}

fn name_stopped_nodes(client: &Client) -> Result<(), Error> {
    let report = client.status()?;
    for member in &report.roster.members {
        if let Some(entries) =
            report.nodes.get(&member.id).and_then(|it| it.stage.outvoted.as_ref())
        {
            note(format_args!("{} has stopped its application {}", member.name, place_of(entries)));
        }
    }
    Ok(())
}

fn explain(error: &Error, reached: Option<Position>) -> String {
    let remedy = match error {
        Error::Tail(TailEnd::Abandoned(range)) => {
            let end = Position::end_of(range.after);
            format!("undo what came of those outputs, then go on with --after {end}")
        }
        Error::Tail(TailEnd::Gone { through }) => {
            format!("to go on without them, use --after {}", Position::end_of(*through))
        }
        _ => "see `diarchy status`; with --node NAME, any one node that is up can be read".into(),
    };
    let place = reached.map_or("the outputs".into(), |position| format!("on after {position}"));
    format!("cannot read {place}: {error}\n  remedy: {remedy}")
}

/// With nothing to write, a follower would never learn that its reader has gone.
pub fn end_with_the_pipe() -> io::Result<()> {
    if FileType::from_raw_mode(fstat(io::stdout())?.st_mode) != FileType::Fifo {
        return Ok(());
    }
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1));
    let pipe = io::stdout().as_raw_fd();
    poll.registry().register(&mut SourceFd(&pipe), Token(0), Interest::READABLE)?;
    let watch = move || {
        while !events.iter().any(|event| event.is_error() || event.is_read_closed()) {
            match poll.poll(&mut events, None) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return,
                _ => {}
            }
        }
        process::exit(0);
    };
    thread::Builder::new().spawn(watch).map(drop)
}
