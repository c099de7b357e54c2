//! A session, and the tickets for its messages.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_channel::oneshot::Receiver;
use futures_lite::FutureExt;
use futures_lite::future::block_on;

use super::{Dispatcher, Event, Handle, NotTaken, Opened, Reply};
use crate::client::Error;
use crate::client::transport::{Engine, Timer, after};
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
    engine: Arc<Engine<Dispatcher>>,
    handle: Handle,
}

/// Stands for one message's reply. Dropping it discards the reply, not the message.
///
/// It is a future with the outcome of [`wait`](Self::wait). Await `&mut ticket` to be able to wait
/// again after a timeout.
pub struct Ticket {
    number: u64,
    timeout: Duration,
    coming: Receiver<Event>,
    event: Option<Event>,
    timer: Option<Timer>,
    engine: Arc<Engine<Dispatcher>>,
}

fn timed_out(engine: &Engine<Dispatcher>) -> Error {
    Error::stalled(engine.read(Dispatcher::stall))
}

/// For a wait that will never get its event.
fn abandoned(engine: &Engine<Dispatcher>) -> Error {
    engine.read(Dispatcher::forbidden).map_or_else(|| timed_out(engine), Error::Forbidden)
}

/// Does `work`, again after each turn while it finds no room.
async fn when_there_is_room<T>(
    engine: &Engine<Dispatcher>,
    timeout: Duration,
    mut work: impl FnMut(&mut Dispatcher) -> Result<T, Error>,
) -> Result<T, Error> {
    let is_final = |it: &Result<T, Error>| !matches!(it, Err(Error::NotTaken(NotTaken::Full)));
    let outcome = engine.until(timeout, |dispatcher| Some(work(dispatcher)).filter(is_final)).await;
    outcome.unwrap_or_else(|| Err(timed_out(engine)))
}

impl Session {
    pub(in crate::client) async fn open(
        engine: Arc<Engine<Dispatcher>>,
        which: Which<'_>,
        expiry: Duration,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let (handle, coming) =
            when_there_is_room(&engine, timeout, |it| it.open(which, expiry)).await?;
        let claim = Claim { engine, handle };
        match claim.engine.within(timeout, coming).await {
            Some(Ok(Event::Opened(_, opened))) => Ok(Self { claim, opened, timeout }),
            Some(Ok(Event::Ended(_, ended))) => Err(ended.into()),
            Some(_) => Err(abandoned(&claim.engine)),
            None => Err(timed_out(&claim.engine)),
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
        block_on(self.submit_async(message))
    }

    /// Like [`Self::submit`]. If the future is dropped before it is ready, nothing has been sent.
    pub async fn submit_async(&self, message: &[u8]) -> Result<Ticket, Error> {
        let (Claim { engine, handle }, timeout) = (&self.claim, self.timeout);
        let (number, coming) =
            when_there_is_room(engine, timeout, |it| it.submit(*handle, message)).await?;
        Ok(Ticket { number, timeout, coming, event: None, timer: None, engine: Arc::clone(engine) })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.engine.update(|dispatcher| dispatcher.close(self.handle));
    }
}

impl Ticket {
    /// The message's number in its session, counted from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether `wait` would return at once.
    pub fn is_ready(&mut self) -> bool {
        self.event.is_some()
            || self.coming.try_recv().map_or(true, |event| {
                self.event = event;
                self.event.is_some()
            })
    }

    /// Waits for the commit.
    ///
    /// After [`Error::TimedOut`] the message is still being retried: wait again. Submitting it
    /// again would commit it twice.
    pub fn wait(&mut self) -> Result<Reply, Error> {
        self.timer = None;
        block_on(self)
    }
}

impl Future for Ticket {
    type Output = Result<Reply, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let Self { timeout, coming, event, timer, engine, .. } = &mut *self;
        if event.is_none() {
            match coming.poll(context) {
                Poll::Ready(Ok(arrived)) => *event = Some(arrived),
                Poll::Ready(Err(_)) => return Poll::Ready(Err(abandoned(engine))),
                Poll::Pending => {
                    ready!(timer.get_or_insert_with(|| engine.timer(after(*timeout))).poll(context))
                }
            }
            *timer = None;
        }
        Poll::Ready(match event.clone() {
            Some(Event::Committed { reply, .. }) => reply.ok_or(Error::ReplyForgotten),
            Some(Event::Ended(_, ended)) => Err(ended.into()),
            _ => Err(timed_out(engine)),
        })
    }
}
