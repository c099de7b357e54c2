//! Single requests for callers that keep no connection, such as those who come over HTTP.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::Waker;

use super::calls::{Calls, Question};
use super::connection::Connection;
use super::{Access, Conversation, DRIFT_PERCENT, Error, NotTaken};
use crate::protocol::Index;
use crate::service::leases::{Intent, LeaseRequest, Standing, Terms};
use crate::service::{
    Answer, ClientId, Command, KeyedOutcome, KeyedRequest, MAX_MESSAGE, Operation,
};
use crate::wire::sha256;

/// Threads may share it. Each call blocks, and is retried through failover until the timeout.
pub struct Caller {
    shared: Arc<Shared>,
    waker: Arc<Waker>,
    client: ClientId,
    timeout: Duration,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    calls: Mutex<Calls>,
    is_stopping: AtomicBool,
}

/// How a contender stands after [`Caller::renew`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Renewed {
    /// Names the contender in its next call. It is a new one if the last had left or lapsed.
    pub instance: u128,
    pub standing: Standing,
    /// If it holds the lease, it may act for this long from *before* it made the call.
    pub valid_for: Duration,
}

impl Caller {
    pub(super) fn start(access: &Access, timeout: Duration) -> Result<Self, Error> {
        let connection = Connection::new(access)?;
        let calls = Mutex::new(Calls::new(access.routes(), access.timeout()));
        let shared = Arc::new(Shared { calls, is_stopping: AtomicBool::new(false) });
        let (waker, client) = (Arc::clone(&connection.waker), connection.links.client());
        let (thread, theirs) =
            (thread::Builder::new().name("diarchy-calls".into()), shared.clone());
        let thread = Some(thread.spawn(move || theirs.serve(connection))?);
        Ok(Self { shared, waker, client, timeout, thread })
    }

    /// Commits the message unless the key has been used, by any client, within
    /// [`crate::service::KEY_LIFETIME`]. After a timeout, call again with the same key.
    pub fn submit_once(&self, key: &[u8], message: &[u8]) -> Result<KeyedOutcome, Error> {
        if message.len() > MAX_MESSAGE {
            return Err(NotTaken::TooLarge(message.len()).into());
        }
        let digest = |bytes| *sha256(&[bytes]).first_chunk().expect("a digest is 32 bytes");
        let request = KeyedRequest { key: digest(key), message: digest(message) };
        let operation = Operation::Once(request);
        let command = Command { client: self.client, operation, payload: message }.encode();
        match self.ask(|_| Question::Once(request, command))? {
            Answer::Once(_, outcome) => Ok(outcome),
            _ => unreachable!("an answer is matched to its question"),
        }
    }

    /// Registers a contender or renews it, and claims the lease if that is vacant.
    ///
    /// The request's number is the index of an entry made during this call. Whichever renewal the
    /// answer rests on has that number or a later one, and so was applied after the call began,
    /// however the caller's requests were repeated or reordered. Protects `one-holder`.
    pub fn renew(
        &self,
        terms: &Terms,
        instance: Option<u128>,
        progress: u64,
    ) -> Result<Renewed, Error> {
        terms.check()?;
        let Index(number) = self.fresh_index()?;
        // An instance is the index at which it began, then a random number. It never shows a later
        // index, so once it has left or lapsed, no late request can register it again.
        let renew_as = |instance: u128| {
            let intent =
                Intent::Renew { progress, seen: Index((instance >> 64) as u64), resigned: 0 };
            let standing = self.lease(terms, instance, number, intent)?;
            let valid_for = terms.ttl * (100 - DRIFT_PERCENT) / 100;
            Ok::<_, Error>(Renewed { instance, standing, valid_for })
        };
        let known = instance.map(renew_as).transpose()?;
        if let Some(renewed) = known.filter(|it| it.standing != Standing::Absent) {
            return Ok(renewed);
        }
        // Retries of one call must all register the same successor.
        let random = instance.map_or_else(getrandom::u64, |old| Ok((old as u64).wrapping_add(1)));
        let random = random.map_err(|error| io::Error::other(error.to_string()))?;
        renew_as(u128::from(number) << 64 | u128::from(random))
    }

    /// Frees the lease at once. Stop acting first, and never use the instance again.
    pub fn release(&self, lease: &str, instance: u128, failed: bool) -> Result<(), Error> {
        let terms = Terms::new(lease, "anyone");
        terms.check()?;
        self.lease(&terms, instance, u64::MAX, Intent::Leave { failed }).map(drop)
    }

    fn fresh_index(&self) -> Result<Index, Error> {
        match self.ask(Question::Mark)? {
            Answer::Marked { index, .. } => Ok(index),
            _ => unreachable!("an answer is matched to its question"),
        }
    }

    fn lease(
        &self,
        terms: &Terms,
        instance: u128,
        number: u64,
        intent: Intent,
    ) -> Result<Standing, Error> {
        let request =
            LeaseRequest { terms: terms.clone(), instance: instance as u64, number, intent };
        match self.ask(|_| Question::Lease(request))? {
            Answer::Lease(answer) => Ok(answer.standing),
            _ => unreachable!("an answer is matched to its question"),
        }
    }

    fn ask(&self, question: impl FnOnce(u64) -> Question) -> Result<Answer, Error> {
        let (waiter, coming) = mpsc::sync_channel(1);
        let call = self.shared.lock().begin(question, waiter);
        self.rouse();
        coming.recv_timeout(self.timeout).map_err(|_| {
            let mut calls = self.shared.lock();
            calls.end(call);
            Error::TimedOut(calls.stall())
        })
    }

    fn rouse(&self) {
        // If this fails, the thread still wakes for its next keepalive.
        let _ = self.waker.wake();
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Ordering::Release);
        self.rouse();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut connection: Connection) {
        while !self.is_stopping.load(Ordering::Acquire) {
            let mut calls = self.lock();
            connection.links.exchange(connection.now(), &mut *calls);
            let deadline = calls.deadline();
            drop(calls);
            connection.wait(deadline).expect("a poll that exists can be waited on");
        }
    }
}
