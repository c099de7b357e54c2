//! Links with a poll of their own. Times are of [`boot_time`].

use std::io;
use std::time::Duration;

use mio::{Events, Poll, Token, Waker};

use super::{Access, Conversation, Links, boot_time};

pub struct Connection {
    links: Links,
    poll: Poll,
    events: Events,
}

impl Connection {
    pub fn new(access: &Access) -> io::Result<Self> {
        let poll = Poll::new()?;
        let waker = Waker::new(poll.registry(), Token(0))?;
        // A wake that fails only delays the news until the next turn.
        let links = Links::new(access, poll.registry(), Token(1), move || drop(waker.wake()))?;
        Ok(Self { links, poll, events: Events::with_capacity(4) })
    }

    pub fn links(&mut self) -> &mut Links {
        &mut self.links
    }

    /// Sends what is queued, sleeps until something happens or it is `until`, and reads.
    pub fn wait(&mut self, until: Duration) -> io::Result<()> {
        let until = self.links.transmit(boot_time()).map_or(until, |at| at.min(until));
        match self.poll.poll(&mut self.events, Some(until.saturating_sub(boot_time()))) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => self.links.receive(boot_time()),
        }
        Ok(())
    }

    /// One turn, which ends by `until`.
    pub fn turn(&mut self, conversation: &mut dyn Conversation, until: Duration) -> io::Result<()> {
        self.links.exchange(boot_time(), conversation);
        self.wait(conversation.deadline().map_or(until, |at| at.min(until)))?;
        self.links.exchange(boot_time(), conversation);
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.links.close(boot_time());
    }
}
