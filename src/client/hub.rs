//! The thread that keeps a client's sessions going while their users do other things.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::Waker;

use super::connection::Connection;
use super::{Access, Conversation, Ended, Error, Event, Handle, NotTaken, Stall, State};

/// Lets a last `Close` reach the sequencer before the link ends. A lost one only delays expiry.
const LINGER: Duration = Duration::from_millis(3);

pub(super) struct Hub {
    shared: Arc<Shared>,
    waker: Arc<Waker>,
    origin: Instant,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    desk: Mutex<Desk>,
    room: Condvar,
}

/// What the thread and the callers both work on.
pub(super) struct Desk {
    pub(super) state: State,
    /// For each session, who waits for its next events, in order.
    pub(super) waiters: HashMap<Handle, VecDeque<SyncSender<Event>>>,
    /// For each session that a caller still holds, how it ended if it has.
    pub(super) ended: HashMap<Handle, Option<Ended>>,
    awaiting_room: usize,
    is_asleep: bool,
    is_stopping: bool,
}

impl Hub {
    pub(super) fn start(access: &Access) -> io::Result<Self> {
        let connection = Connection::new(access)?;
        let desk = Desk {
            state: State::new(connection.links.client(), access.routes(), access.timeout()),
            waiters: HashMap::new(),
            ended: HashMap::new(),
            awaiting_room: 0,
            is_asleep: false,
            is_stopping: false,
        };
        let shared = Arc::new(Shared { desk: Mutex::new(desk), room: Condvar::new() });
        let (waker, origin) = (Arc::clone(&connection.waker), connection.origin);
        let theirs = Arc::clone(&shared);
        let thread = thread::Builder::new().name("diarchy-client".into());
        let thread = Some(thread.spawn(move || theirs.serve(connection))?);
        Ok(Self { shared, waker, origin, thread })
    }

    /// Does `work`, again and again while it finds no room, for at most `patience`.
    pub(super) fn offer<T>(
        &self,
        patience: Duration,
        mut work: impl FnMut(&mut Desk) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut desk = self.shared.lock();
        let mut since = None;
        loop {
            match work(&mut desk) {
                Err(Error::NotTaken(NotTaken::Full)) => {}
                outcome => {
                    self.rouse(desk);
                    return outcome;
                }
            }
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            let left = patience.checked_sub(waited);
            let left = left.ok_or_else(|| Error::TimedOut(desk.state.stall()))?;
            desk.awaiting_room += 1;
            (desk, _) =
                self.shared.room.wait_timeout(desk, left).unwrap_or_else(PoisonError::into_inner);
            desk.awaiting_room -= 1;
        }
    }

    pub(super) fn close(&self, handle: Handle) {
        let mut desk = self.shared.lock();
        desk.ended.remove(&handle);
        desk.state.close(self.origin.elapsed(), handle);
        if !desk.state.holds(handle) {
            desk.waiters.remove(&handle);
        }
        self.rouse(desk);
    }

    pub(super) fn stall(&self) -> Stall {
        self.shared.lock().state.stall()
    }

    /// A burst of messages costs one wake.
    fn rouse(&self, mut desk: MutexGuard<Desk>) {
        let was_asleep = std::mem::take(&mut desk.is_asleep);
        drop(desk);
        if was_asleep {
            // If this fails, the thread still wakes for its next keepalive.
            let _ = self.waker.wake();
        }
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        let mut desk = self.shared.lock();
        desk.is_stopping = true;
        self.rouse(desk);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Desk> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut connection: Connection) {
        loop {
            let mut desk = self.lock();
            connection.links.exchange(connection.now(), &mut desk.state);
            let deliveries = desk.sort_events();
            if desk.awaiting_room > 0 {
                self.room.notify_all();
            }
            let (deadline, is_stopping) = (desk.state.deadline(), desk.is_stopping);
            desk.is_asleep = true;
            drop(desk);
            // A caller that has dropped its ticket wants no answer.
            deliveries.into_iter().for_each(|(waiter, event)| drop(waiter.try_send(event)));
            if is_stopping {
                break;
            }
            connection.wait(deadline).expect("a poll that exists can be waited on");
        }
        let until = connection.now() + LINGER;
        while !connection.links.is_all_acknowledged()
            && connection.now() < until
            && connection.wait(Some(until)).is_ok()
        {}
    }
}

impl Desk {
    fn sort_events(&mut self) -> Vec<(SyncSender<Event>, Event)> {
        let mut deliveries = Vec::new();
        while let Some(event) = self.state.next_event() {
            match &event {
                Event::Opened(session, _) | Event::Committed { session, .. } => {
                    let session = *session;
                    let Some(waiters) = self.waiters.get_mut(&session) else { continue };
                    deliveries.extend(waiters.pop_front().map(|waiter| (waiter, event)));
                    if waiters.is_empty() && !self.state.holds(session) {
                        self.waiters.remove(&session);
                    }
                }
                Event::Ended(session, ended) => {
                    self.ended.entry(*session).and_modify(|slot| *slot = Some(ended.clone()));
                    let waiters = self.waiters.remove(session).into_iter().flatten();
                    deliveries.extend(waiters.map(|waiter| (waiter, event.clone())));
                }
            }
        }
        deliveries
    }
}
