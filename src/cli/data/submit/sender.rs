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
    pub gate: Arc<Gate>,
    pub sent: SyncSender<Sent>,
}

impl Sender {
    /// Gives back the session, to be dropped once all is answered: only then can it be closed.
    pub fn run(self, mut lines: Lines<impl BufRead>) -> anyhow::Result<Option<Session>> {
        let mut session = None;
        let mut skipped = (0, Digest::default());
        while let Some((line, message)) = lines.next()? {
            // Not before the first line: an idle input is no reason to time out.
            let session = match &session {
                Some(session) => session,
                None => session.insert(self.open()?),
            };
            let opened = session.opened();
            if skipped.0 < opened.committed {
                skipped = (skipped.0 + 1, skipped.1.with(message));
                if skipped.0 == opened.committed {
                    confirm_skip(session, skipped.1, line)?;
                }
            } else if !self.send(session, line, message)? {
                break;
            }
        }
        if session.is_none() && self.choice.is_some() {
            session = Some(self.open()?);
        }
        let committed = session.as_ref().map_or(0, |session| session.opened().committed);
        if skipped.0 < committed {
            bail!(
                "the session has committed {committed} messages, but this input has only {}; nothing was sent\n  \
                 remedy: give the same input as before, or choose a new session name",
                skipped.0
            );
        }
        Ok(session)
    }

    fn open(&self) -> Result<Session, Error> {
        match &self.choice {
            None => self.client.session(),
            Some(Choice::Named(name)) => self.client.named_session(name),
            Some(Choice::Numbered(id)) => self.client.resume_session(*id),
        }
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

fn confirm_skip(session: &Session, digest: Digest, line: u64) -> anyhow::Result<()> {
    let committed = session.opened().committed;
    if digest != session.opened().digest {
        bail!(
            "the input up to line {line} differs from the {committed} messages that the session has committed; nothing was sent\n  \
             remedy: give the same input as before, or choose a new session name"
        );
    }
    note(format_args!("skipping up to line {line}, which the session has already committed"));
    Ok(())
}
