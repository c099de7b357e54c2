//! Links with a clock and a poll of their own.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token, Waker};

use super::{Access, Conversation, Links};

pub(super) struct Connection {
    pub(super) links: Links,
    pub(super) waker: Arc<Waker>,
    pub(super) origin: Instant,
    poll: Poll,
    events: Events,
}

impl Connection {
    pub(super) fn new(access: &Access) -> io::Result<Self> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), Token(0))?);
        let resolved = Arc::clone(&waker);
        // A wake that fails only delays the news until the next turn.
        let links = Links::new(access, poll.registry(), Token(1), move || drop(resolved.wake()))?;
        Ok(Self { links, waker, origin: Instant::now(), poll, events: Events::with_capacity(4) })
    }

    pub(super) fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    /// Sends what is queued, sleeps until something happens or it is `until`, and reads.
    pub(super) fn wait(&mut self, until: Option<Duration>) -> io::Result<()> {
        let next_turn = self.links.transmit(self.now()).into_iter().chain(until).min();
        let timeout = next_turn.map(|at| at.saturating_sub(self.now()));
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => self.links.receive(self.now()),
        }
        Ok(())
    }

    /// One turn, which ends by `until`.
    pub(super) fn turn(
        &mut self,
        conversation: &mut impl Conversation,
        until: Duration,
    ) -> io::Result<()> {
        self.links.exchange(self.now(), conversation);
        self.wait(Some(conversation.deadline().map_or(until, |at| at.min(until))))?;
        self.links.exchange(self.now(), conversation);
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.links.close(self.now());
    }
}
