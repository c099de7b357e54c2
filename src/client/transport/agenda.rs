//! Which of many connections on one poll need a turn, so that idle ones cost nothing.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use ahash::AHashMap;
use indexmap::IndexSet;
use mio::{Events, Poll, Token};

/// A connection's number is its token.
pub struct Agenda {
    poll: Poll,
    events: Events,
    deadlines: BTreeSet<(Duration, usize)>,
    deadline_of: AHashMap<usize, Duration>,
    due: IndexSet<usize, ahash::RandomState>,
}

impl Agenda {
    pub const WAKER: Token = Token(usize::MAX);

    pub fn new(poll: Poll) -> Self {
        let (deadlines, deadline_of, due) = Default::default();
        Self { poll, events: Events::with_capacity(1024), deadlines, deadline_of, due }
    }

    #[cfg(feature = "cli")]
    pub fn registry(&self) -> &mio::Registry {
        self.poll.registry()
    }

    pub fn hasten(&mut self, number: usize) {
        self.due.insert(number);
    }

    /// Waits for work, but not past `until`.
    pub fn wait(&mut self, until: Duration, now: impl Fn() -> Duration) -> io::Result<()> {
        let next = self.deadlines.first().map_or(until, |&(at, _)| at.min(until));
        let wait = if self.due.is_empty() { next.saturating_sub(now()) } else { Duration::ZERO };
        match self.poll.poll(&mut self.events, Some(wait.min(Duration::from_secs(3600)))) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        let readable = self.events.iter().map(|it| it.token()).filter(|&it| it != Self::WAKER);
        let expired = self.deadlines.range(..=(now(), usize::MAX)).map(|&(_, number)| number);
        self.due.extend(readable.map(|token| token.0).chain(expired));
        Ok(())
    }

    /// `turn` says when that connection is due again, if ever.
    pub fn serve(&mut self, mut turn: impl FnMut(usize) -> Option<Duration>) {
        for number in self.due.drain(..) {
            let next = turn(number);
            let before = match next {
                Some(next) => self.deadline_of.insert(number, next),
                None => self.deadline_of.remove(&number),
            };
            if before != next {
                before.map(|at| self.deadlines.remove(&(at, number)));
                self.deadlines.extend(next.map(|at| (at, number)));
            }
        }
    }
}
