//! A blocking session, and the tickets for its messages.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use super::hub::{Desk, Hub};
use super::{Error, Event, Handle, Opened, Reply};
use crate::service::Which;

/// A run of messages that commit once each, in the order sent.
///
/// Dropping it does not withdraw what has been sent: the tickets are still answered.
pub struct Session {
    claim: Claim,
    opened: Opened,
    timeout: Duration,
}

/// Lets go of the session when dropped, whether or not it ever opened.
struct Claim {
    hub: Arc<Hub>,
    handle: Handle,
}

/// Stands for one message's reply. Dropping it discards the reply, not the message.
pub struct Ticket {
    hub: Arc<Hub>,
    number: u64,
    timeout: Duration,
    coming: Receiver<Event>,
    event: Option<Event>,
}

fn enqueue(desk: &mut Desk, handle: Handle) -> Receiver<Event> {
    let (waiter, coming) = mpsc::sync_channel(1);
    desk.waiters.entry(handle).or_default().push_back(waiter);
    coming
}

impl Session {
    pub(super) fn open(
        hub: Arc<Hub>,
        which: Which,
        expiry: Duration,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let (handle, coming) = hub.offer(timeout, |desk| {
            let handle = desk.state.open(which, expiry)?;
            desk.ended.insert(handle, None);
            Ok((handle, enqueue(desk, handle)))
        })?;
        let claim = Claim { hub, handle };
        match coming.recv_timeout(timeout) {
            Ok(Event::Opened(_, opened)) => Ok(Self { claim, opened, timeout }),
            Ok(Event::Ended(_, ended)) => Err(ended.into()),
            _ => Err(Error::TimedOut(claim.hub.stall())),
        }
    }

    /// The session's number, and what had committed in it before it was opened here.
    pub fn opened(&self) -> Opened {
        self.opened
    }

    /// Sends a message at once, and waits only while too much is unanswered.
    ///
    /// After any error, the message has not been sent.
    pub fn submit(&self, message: &[u8]) -> Result<Ticket, Error> {
        let Claim { hub, handle } = &self.claim;
        let (number, coming) = hub.offer(self.timeout, |desk| {
            if let Some(Some(ended)) = desk.ended.get(handle) {
                return Err(ended.clone().into());
            }
            Ok((desk.state.submit(*handle, message)?, enqueue(desk, *handle)))
        })?;
        Ok(Ticket { hub: Arc::clone(hub), number, timeout: self.timeout, coming, event: None })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.hub.close(self.handle);
    }
}

impl Ticket {
    /// The message's number in its session, counted from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether `wait` would return at once.
    pub fn is_ready(&mut self) -> bool {
        self.event = self.event.take().or_else(|| self.coming.try_recv().ok());
        self.event.is_some()
    }

    /// Waits for the commit.
    ///
    /// After [`Error::TimedOut`] the message is still being retried: wait again. Submitting it
    /// again would commit it twice.
    pub fn wait(&mut self) -> Result<Reply, Error> {
        self.event = self.event.take().or_else(|| self.coming.recv_timeout(self.timeout).ok());
        match self.event.clone() {
            Some(Event::Committed { reply, .. }) => reply.ok_or(Error::ReplyForgotten),
            Some(Event::Ended(_, ended)) => Err(ended.into()),
            _ => Err(Error::TimedOut(self.hub.stall())),
        }
    }
}
