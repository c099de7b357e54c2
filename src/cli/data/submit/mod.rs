//! `diarchy submit`: commits each line of its input, once and in order.

mod json;
mod lines;
mod sender;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use diarchy::client::{Client, Ended, Error, Opened};
use diarchy::service::{MAX_IN_FLIGHT, MAX_SESSION_NAME, SessionId, SessionRefusal};

pub use self::lines::Lines;
use self::sender::{Gate, Sender, Sent};
use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, answer_no, note};

/// Commit each line as a message, and print its index and reply.
#[derive(clap::Args)]
pub struct Submit {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// The messages, one a line [default: standard input]
    file: Option<PathBuf>,
    /// Give up when a line has waited this long with no progress
    #[arg(long, value_name = "D", default_value = "30s", value_parser = duration::parse)]
    timeout: Duration,
    /// Skip what this session has already committed of the same input; @NUMBER resumes a run that had no name
    #[arg(long, value_name = "NAME", value_parser = choice)]
    session: Option<Choice>,
    /// The input begins with the session's message N, counted from 1; those that have committed are skipped
    #[arg(long, value_name = "N", requires = "session", value_parser = clap::value_parser!(u64).range(1..))]
    from: Option<u64>,
    /// Print how many messages the session has committed, then send the input as its next ones
    #[arg(long = "continue", requires = "session", conflicts_with = "from")]
    continues: bool,
    /// Read and print one JSON object a line, which carries any bytes: {"message": TEXT} or {"hex": DIGITS}
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
pub enum Choice {
    Named(String),
    Numbered(SessionId),
}

fn choice(text: &str) -> Result<Choice, String> {
    match text.strip_prefix('@') {
        Some(number) => number
            .parse()
            .map(|index| Choice::Numbered(SessionId(index)))
            .map_err(|_| "@ comes only before a session's number, as in @1234".into()),
        None if (1..=MAX_SESSION_NAME).contains(&text.len()) => Ok(Choice::Named(text.into())),
        None => Err(format!("a session name is 1 to {MAX_SESSION_NAME} bytes")),
    }
}

impl Submit {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect(&self.dir)?.with_timeout(self.timeout);
        let lines = Lines::new(BufReader::with_capacity(64 << 10, self.input()?), self.json);
        let (sent, tickets) = mpsc::sync_channel(MAX_IN_FLIGHT as usize);
        let gate = Arc::new(Gate::default());
        let opened = self.continues.then(|| sender::open(&client, self.session.as_ref()));
        let session = match opened.transpose() {
            Ok(session) => session,
            Err(error) => return self.refuse(error),
        };
        let mut first = self.from.unwrap_or(1);
        if let Some(opened) = session.as_ref().map(|session| session.opened()) {
            self.print_standing(opened)?;
            first = opened.committed + 1;
        }
        let choice = self.session.clone();
        let sender = Sender { client, choice, session, first, gate: Arc::clone(&gate), sent };
        let sender = thread::Builder::new().spawn(move || sender.run(lines))?;
        if let Some((sent, error)) = print_replies(&tickets, self.json)? {
            return answer_no(self.explain_doubt(&sent, gate.close(), first, &error));
        }
        match sender.join().expect("the sender does not panic").map_err(anyhow::Error::downcast) {
            Ok(_) => Ok(Outcome::Yes),
            Err(Ok(error)) => self.refuse(error),
            Err(Err(error)) => Err(error),
        }
    }

    fn print_standing(&self, Opened { id, committed, .. }: Opened) -> io::Result<()> {
        let mut out = Records::new();
        match self.json {
            true => out.json(&serde_json::json!({ "committed": committed, "session": id.0 }))?,
            false => out.text("committed", committed.to_string().as_bytes())?,
        }
        out.flush()
    }

    fn input(&self) -> anyhow::Result<Box<dyn Read + Send>> {
        Ok(match self.file.as_ref().filter(|path| path.as_os_str() != "-") {
            Some(path) => {
                Box::new(File::open(path).with_context(|| format!("cannot read {path:?}"))?)
            }
            None => Box::new(io::stdin()),
        })
    }

    fn explain_doubt(&self, first: &Sent, last: u64, from: u64, error: &Error) -> String {
        let lines = match first.line {
            only if only == last => format!("line {only} is in doubt: it"),
            first => format!("lines {first} to {last} are in doubt: they"),
        };
        let (cause, remedy) = match (error, &self.session) {
            (Error::Ended(Ended { why, .. }), _) => (why.to_string(), remedy(*why).to_owned()),
            (Error::Forbidden(why), _) => {
                (why.to_string(), "see with `diarchy tail` what has committed".into())
            }
            _ if self.continues => {
                let remedy =
                    format!("run it on the same input with --from {from} in place of --continue");
                (self.timed_out(error), remedy)
            }
            (_, Some(_)) => {
                (self.timed_out(error), "run the same command on the same input".into())
            }
            (_, None) => {
                let remedy =
                    format!("run it on the same input with --session @{}", first.session.0);
                (self.timed_out(error), remedy)
            }
        };
        format!(
            "{lines} may or may not commit. Earlier lines have committed, and later ones were not sent\n  \
             cause: {cause}\n  remedy: {remedy}"
        )
    }

    fn refuse(&self, error: Error) -> anyhow::Result<Outcome> {
        let (cause, remedy) = match error {
            Error::Ended(Ended { why, .. }) => (why.to_string(), remedy(why)),
            Error::TimedOut(_) => (self.timed_out(&error), "run the same command again to resume"),
            _ => return Err(error.into()),
        };
        answer_no(format!(
            "the session could not be used. No line is in doubt: those not printed were not sent\n  \
             cause: {cause}\n  remedy: {remedy}"
        ))
    }

    fn timed_out(&self, error: &Error) -> String {
        format!("no progress for {:?}: {error} (`diarchy status` says more)", self.timeout)
    }
}

fn remedy(why: SessionRefusal) -> &'static str {
    match why {
        SessionRefusal::TakenOver => {
            "let the other run finish; with the same input, it sends whatever is missing"
        }
        SessionRefusal::FedByUpstream => "give the folder of the first stage",
        _ => "see with `diarchy tail` what has committed, and submit the rest in a new session",
    }
}

/// Stops at the first message that is not known to have committed.
fn print_replies(tickets: &Receiver<Sent>, is_json: bool) -> io::Result<Option<(Sent, Error)>> {
    let mut out = Records::new();
    loop {
        let mut next = tickets.try_recv().ok();
        if !next.as_mut().is_some_and(|sent| sent.ticket.is_ready()) {
            out.flush()?;
        }
        let Some(mut sent) = next.or_else(|| tickets.recv().ok()) else { return Ok(None) };
        let number = sent.ticket.number();
        match sent.ticket.wait() {
            Ok(reply) if is_json => out.json(&json::Committed::new(number, Some(&reply)))?,
            Err(Error::ReplyForgotten) if is_json => {
                out.json(&json::Committed::new(number, None))?
            }
            Ok(reply) => out.text(reply.index, &reply.bytes)?,
            Err(error @ Error::ReplyForgotten) => note(format_args!("line {}: {error}", sent.line)),
            Err(error) => return out.flush().map(|()| Some((sent, error))),
        }
    }
}
