//! A contender with a thread that renews for it.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::Waker;

use super::{Contending, Grant, Holder, boot_time};
use crate::client::connection::Connection;
use crate::client::{Access, Conversation, Error, Stall};
use crate::service::leases::{Standing, Terms, Token};

/// Sleeps do not count time suspended, so none is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// How long it tries to tell the cluster that it has left. Failing that, the lease runs out.
const LONGEST_GOODBYE: Duration = Duration::from_secs(2);

/// One contender for one lease. It renews until it is dropped, and threads may share it.
///
/// Ask for the [`token`](Self::token) before each action, and send it along. Dropping it frees the
/// lease at once, so stop acting first.
pub struct Lease {
    shared: Arc<Shared>,
    waker: Arc<Waker>,
    ttl: Duration,
    thread: Option<JoinHandle<()>>,
}

/// They alternate, starting with `Gained`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Gained(Token),
    Lost(Token),
}

struct Shared {
    desk: Mutex<Desk>,
    turned: Condvar,
}

struct Desk {
    contending: Contending,
    /// What the last [`Change`] told.
    told: Option<Token>,
    stop_at: Option<Duration>,
}

impl Lease {
    pub(in crate::client) fn new(access: &Access, terms: Terms) -> Result<Self, Error> {
        terms.check()?;
        let (connection, ttl) = (Connection::new(access)?, terms.ttl);
        let instance = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let contending = Contending::new(access.routes(), Holder::new(terms, instance));
        let desk = Mutex::new(Desk { contending, told: None, stop_at: None });
        let shared = Arc::new(Shared { desk, turned: Condvar::new() });
        let (waker, theirs) = (Arc::clone(&connection.waker), Arc::clone(&shared));
        let thread = thread::Builder::new().name("diarchy-lease".into());
        let thread = Some(thread.spawn(move || theirs.serve(connection))?);
        Ok(Self { shared, waker, ttl, thread })
    }

    /// The fencing token, if the lease is held at this instant. It reads the clock, so it is right
    /// even just after the process was frozen.
    pub fn token(&self) -> Option<Token> {
        self.grant().map(|grant| grant.token)
    }

    /// Like [`Self::token`], with the [`boot_time`] at which the lease ends unless it is renewed.
    pub fn grant(&self) -> Option<Grant> {
        self.shared.lock().grant()
    }

    /// Waits at most `patience` for the lease to be gained or lost.
    pub fn next_change(&self, patience: Duration) -> Option<Change> {
        self.wait(patience, |desk| match (desk.told, desk.grant().map(|grant| grant.token)) {
            (told, token) if told == token => None,
            (Some(_), _) => desk.told.take().map(Change::Lost),
            (None, token) => {
                desk.told = token;
                token.map(Change::Gained)
            }
        })
    }

    /// Waits at most `patience` for the grant to differ from `known`, as it does at each renewal.
    pub fn next_grant(&self, known: Option<Grant>, patience: Duration) -> Option<Grant> {
        self.wait(patience, |desk| Some(desk.grant()).filter(|&it| it != known)).unwrap_or(known)
    }

    /// What the cluster says of this contender, or why it says nothing.
    pub fn standing(&self) -> Result<Standing, Stall> {
        let contending = &self.shared.lock().contending;
        contending.holder.standing(boot_time()).ok_or_else(|| contending.stall())
    }

    /// How far this controller has got. Of those that wait, the furthest gets the lease next.
    pub fn set_progress(&self, progress: u64) {
        self.shared.lock().contending.holder.set_progress(progress);
    }

    /// Gives up this token's lease as a fault, and waits for another. Stop acting first.
    pub fn resign(&self, token: Token) {
        let mut desk = self.shared.lock();
        if desk.grant().is_some_and(|grant| grant.token == token) {
            desk.contending.holder.resign();
        }
        self.rouse();
    }

    /// Like dropping it, but counts a fault against its id.
    pub fn fail(self) {
        self.shared.lock().contending.holder.leave(true);
    }

    fn wait<T>(
        &self,
        patience: Duration,
        mut look: impl FnMut(&mut Desk) -> Option<T>,
    ) -> Option<T> {
        let give_up_at = boot_time().saturating_add(patience);
        let mut desk = self.shared.lock();
        loop {
            if let Some(found) = look(&mut desk) {
                return Some(found);
            }
            let left = give_up_at.checked_sub(boot_time())?;
            let held = desk.grant().map_or(left, |it| it.until.saturating_sub(boot_time()));
            let sleep = left.min(held).min(LONGEST_SLEEP);
            (desk, _) = self
                .shared
                .turned
                .wait_timeout(desk, sleep)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn rouse(&self) {
        // If this fails, the thread still wakes after its longest sleep.
        let _ = self.waker.wake();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut desk = self.shared.lock();
        let now = boot_time();
        let is_in_touch = desk.contending.holder.standing(now).is_some();
        desk.contending.holder.leave(false);
        let patience = if is_in_touch { self.ttl.min(LONGEST_GOODBYE) } else { LONGEST_SLEEP };
        desk.stop_at = Some(now + patience);
        drop(desk);
        self.rouse();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Desk {
    fn grant(&self) -> Option<Grant> {
        self.contending.holder.grant(boot_time())
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Desk> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut connection: Connection) {
        loop {
            let mut desk = self.lock();
            let now = boot_time();
            connection.links.exchange(now, &mut desk.contending);
            if desk.contending.holder.has_left() || desk.stop_at.is_some_and(|at| at <= now) {
                return;
            }
            let due = desk.contending.deadline().map(|at| at.saturating_sub(now));
            drop(desk);
            self.turned.notify_all();
            let until = connection.now() + due.map_or(LONGEST_SLEEP, |it| it.min(LONGEST_SLEEP));
            connection.wait(Some(until)).expect("a poll that exists can be waited on");
        }
    }
}
