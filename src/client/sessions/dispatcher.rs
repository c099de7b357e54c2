//! Hands each event of a connection's sessions to whoever waits for it.

use std::collections::VecDeque;
use std::time::Duration;

use ahash::AHashMap;
use futures_channel::oneshot::{self, Receiver, Sender};

use super::{Ended, Event, Handle, NotTaken, SessionState};
use crate::client::transport::{Completion, Sharing, Task};
use crate::client::{Conversation, Error, Stall, boot_time};
use crate::service::Which;
use crate::service::access::Forbidden;

pub struct Dispatcher {
    state: SessionState,
    sessions: AHashMap<Handle, Waiters>,
    /// Why it last gave up every session.
    forbidden: Option<Forbidden>,
}

/// Kept until the session's user has left and nobody waits.
#[derive(Default)]
struct Waiters {
    /// For its next events, in order.
    queue: VecDeque<Sender<Event>>,
    ended: Option<Ended>,
    has_left: bool,
}

impl Waiters {
    fn add(&mut self) -> Receiver<Event> {
        let (waiter, coming) = oneshot::channel();
        self.queue.push_back(waiter);
        coming
    }
}

impl Dispatcher {
    pub fn new(state: SessionState) -> Self {
        Self { state, sessions: AHashMap::new(), forbidden: None }
    }

    pub fn open(
        &mut self,
        which: Which,
        expiry: Duration,
    ) -> Result<(Handle, Receiver<Event>), Error> {
        let handle = self.state.open(which, expiry)?;
        Ok((handle, self.sessions.entry(handle).or_default().add()))
    }

    pub fn submit(
        &mut self,
        handle: Handle,
        message: &[u8],
    ) -> Result<(u64, Receiver<Event>), Error> {
        let Some(waiters) = self.sessions.get_mut(&handle) else {
            return Err(self.forbidden.map_or(NotTaken::NotOpen.into(), Error::Forbidden));
        };
        if let Some(ended) = &waiters.ended {
            return Err(ended.clone().into());
        }
        Ok((self.state.submit(handle, message)?, waiters.add()))
    }

    pub fn close(&mut self, handle: Handle) {
        self.state.close(boot_time(), handle);
        self.sessions.entry(handle).and_modify(|waiters| waiters.has_left = true);
        if !self.state.holds(handle) {
            self.sessions.remove(&handle);
        }
    }

    /// Why a waiter was dropped with no event.
    pub fn forbidden(&self) -> Option<Forbidden> {
        self.forbidden
    }

    pub fn stall(&self) -> Stall {
        self.state.stall()
    }
}

impl Task for Dispatcher {
    type Outcome = Event;

    const SHARING: Sharing = Sharing::Pooled;

    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.state
    }

    fn take_completions(&mut self) -> Vec<Completion<Event>> {
        let mut completions = Vec::new();
        while let Some(event) = self.state.next_event() {
            let (Event::Opened(session, _)
            | Event::Committed { session, .. }
            | Event::Ended(session, _)) = event;
            let Some(waiters) = self.sessions.get_mut(&session) else { continue };
            if let Event::Ended(_, ended) = &event {
                waiters.ended = Some(ended.clone());
                completions.extend(waiters.queue.drain(..).map(|waiter| (waiter, event.clone())));
            } else {
                completions.extend(waiters.queue.pop_front().map(|waiter| (waiter, event)));
            }
            if waiters.has_left && waiters.queue.is_empty() {
                self.sessions.remove(&session);
            }
        }
        completions
    }

    /// Nothing of theirs is sent again, or it would commit unawaited once the right was back.
    fn take_abandoned(&mut self) -> Vec<Sender<Event>> {
        let Some(why) = self.state.routes().forbidden() else { return Vec::new() };
        self.forbidden = Some(why);
        self.sessions.keys().for_each(|&handle| self.state.remove(boot_time(), handle));
        self.sessions.drain().flat_map(|(_, waiters)| waiters.queue).collect()
    }
}
