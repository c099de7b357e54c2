//! Reads the input and sends it, while another thread waits for the replies.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::SyncSender;

use anyhow::bail;
use diarchy::client::{Client, Error, Session, Ticket};
use diarchy::service::{Digest, SessionId};

use super::Choice;
use super::lines::Lines;
use crate::cli::printing::note;

pub struct Sent {
    pub line: u64,
    pub session: SessionId,
    pub ticket: Ticket,
}

/// The last line that may have been sent. Once it is closed, no other will be.
#[derive(Default)]
pub struct Gate(AtomicU64);

impl Gate {
    const CLOSED: u64 = u64::MAX;

    fn pass(&self, line: u64) -> bool {
        let pass = |last| (last != Self::CLOSED).then_some(line);
        self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, pass).is_ok()
    }

    pub fn close(&self) -> u64 {
        self.0.swap(Self::CLOSED, Ordering::SeqCst)
    }
}

pub struct Sender {
    pub client: Client,
    pub choice: Option<Choice>,
    /// If it is open already.
    pub session: Option<Session>,
    /// The number in the session of the input's first message.
    pub first: u64,
    pub gate: Arc<Gate>,
    pub sent: SyncSender<Sent>,
}

impl Sender {
    /// Gives back the session, to be dropped once all is answered: only then can it be closed.
    pub fn run(mut self, mut lines: Lines<impl BufRead>) -> anyhow::Result<Option<Session>> {
        let mut session = self.session.take();
        let (mut passed, mut digest) = (self.first - 1, Digest::default());
        while let Some((line, message)) = lines.next()? {
            // Not before the first line: an idle input is no reason to time out.
            let session = match &session {
                Some(session) => session,
                None => session.insert(self.open()?),
            };
            let committed = session.opened().committed;
            if passed < committed {
                (passed, digest) = (passed + 1, digest.with(message));
                if passed == committed {
                    confirm_skip(session, (self.first == 1).then_some(digest), line)?;
                }
            } else if !self.send(session, line, message)? {
                break;
            }
        }
        if session.is_none() && self.choice.is_some() {
            session = Some(self.open()?);
        }
        let committed = session.as_ref().map_or(0, |session| session.opened().committed);
        if passed < committed {
            bail!(
                "the session has committed {committed} messages, but this input has only {passed}{}; nothing was sent\n  \
                 remedy: give the same input as before, or choose a new session name",
                if self.first == 1 { "" } else { ", counting those before --from" }
            );
        }
        Ok(session)
    }

    fn open(&self) -> anyhow::Result<Session> {
        let session = open(&self.client, self.choice.as_ref())?;
        let next = session.opened().committed + 1;
        if self.first > next {
            bail!(
                "the session's next message is number {next}, so --from {} would leave a gap; nothing was sent\n  \
                 remedy: give the input from message {next} or earlier, and that number to --from",
                self.first
            );
        }
        Ok(session)
    }

    /// Says whether to go on.
    fn send(&self, session: &Session, line: u64, message: &[u8]) -> Result<bool, Error> {
        while self.gate.pass(line) {
            match session.submit(message) {
                Ok(ticket) => {
                    let sent = Sent { line, session: session.opened().id, ticket };
                    return Ok(self.sent.send(sent).is_ok());
                }
                // An earlier line has waited longer, and the other thread gives up on that one.
                Err(Error::TimedOut(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}

pub fn open(client: &Client, choice: Option<&Choice>) -> Result<Session, Error> {
    match choice {
        None => client.session(),
        Some(Choice::Named(name)) => client.named_session(name),
        Some(Choice::Numbered(id)) => client.resume_session(*id),
    }
}

/// `digest` is of all the session's messages, if the input has them all.
fn confirm_skip(session: &Session, digest: Option<Digest>, line: u64) -> anyhow::Result<()> {
    let committed = session.opened().committed;
    if digest.is_some_and(|digest| digest != session.opened().digest) {
        bail!(
            "the input up to line {line} differs from the {committed} messages that the session has committed; nothing was sent\n  \
             remedy: give the same input as before, or choose a new session name"
        );
    }
    note(format_args!("skipping up to line {line}, which the session has already committed"));
    Ok(())
}
