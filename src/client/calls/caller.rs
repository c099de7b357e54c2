//! Makes calls, and waits for their answers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_lock::{Semaphore, SemaphoreGuard};
use futures_channel::oneshot;
use futures_lite::future::or;

use super::state::{CallId, Calls, Outcome};
use super::{Call, Role, Subject};
use crate::client::transport::Engine;
use crate::client::{Access, Conversation, Error, boot_time};
use crate::protocol::Index;
use crate::service::{Answer, ClientId, Command, Operation, Request, Response};

/// How many reads and writes of keys are under way at once. More would only be refused.
const PLACES: usize = 1024;

/// The same for those that are longer than this, so that one client cannot fill a node's queue.
const LARGE_PLACES: usize = 64;
const LARGE: usize = 4 << 10;

/// Makes single requests that belong to no session. Threads and tasks may share it. Each call is
/// retried through failover until the timeout.
#[derive(Clone)]
pub struct Caller {
    engine: Arc<Engine<Calls>>,
    client: ClientId,
    timeout: Duration,
    places: Arc<[Semaphore; 2]>,
}

/// Ends a call whose future is dropped, so that it is sent no more.
struct Guard<'a>(&'a Engine<Calls>, CallId);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.update(|calls| calls.end(self.1));
    }
}

impl Caller {
    pub(in crate::client) fn start(access: &Access, timeout: Duration) -> io::Result<Self> {
        let mut client = ClientId([0; 8]);
        let engine = Engine::start(access, |id| {
            client = id;
            Calls::new(access.routes(), access.timeout())
        })?;
        Ok(Self {
            engine: Arc::new(engine),
            client,
            timeout,
            places: [PLACES, LARGE_PLACES].map(Semaphore::new).into(),
        })
    }

    /// A number that this connection has never used.
    pub(in crate::client) fn new_tag(&self) -> u64 {
        self.engine.update(Calls::new_number)
    }

    /// One that no connection has used.
    pub(in crate::client) fn new_id(&self) -> [u8; 16] {
        (u128::from(u64::from_be_bytes(self.client.0)) << 64 | u128::from(self.new_tag()))
            .to_be_bytes()
    }

    /// An entry that was shown to have committed no more than `age` ago.
    pub(in crate::client) fn commit_within(&self, age: Duration) -> Option<Index> {
        let (index, seen) = self.engine.read(|calls| calls.commit)?;
        (boot_time() <= seen + age).then_some(index)
    }

    pub(in crate::client) async fn place(&self, size: usize) -> Result<SemaphoreGuard<'_>, Error> {
        let places = &self.places[usize::from(size > LARGE)];
        let place = self.engine.within(self.timeout, places.acquire()).await;
        place.ok_or_else(|| Error::stalled(self.engine.read(Calls::stall)))
    }

    pub(in crate::client) async fn ask(&self, call: Call) -> Result<Response, Error> {
        let response = self.engine.within(self.timeout, self.response_to(call)).await;
        Ok(response.ok_or_else(|| Error::stalled(self.engine.read(Calls::stall)))??)
    }

    /// For a request that the node holds until there is news. The timeout counts only while the
    /// cluster is out of touch, unless the answer `is_due` at once.
    pub(in crate::client) async fn long_poll(
        &self,
        call: Call,
        is_due: bool,
    ) -> Result<Response, Error> {
        let stall = |calls: &mut Calls| {
            Err(if is_due { Some(calls.stall()) } else { calls.routes().obstacle() })
        };
        let stalled = self.engine.follow(self.timeout, Duration::MAX, stall);
        Ok(or(async { Ok(self.response_to(call).await) }, stalled)
            .await
            .map_err(Error::stalled)??)
    }

    /// For a request that the sequencer logs.
    pub(in crate::client) async fn log(
        &self,
        subject: Subject,
        request: Request,
    ) -> Result<Answer, Error> {
        match self.ask(Call { to: Role::Sequencer, subject, request }).await? {
            Response::Answers(mut answers) => Ok(answers.remove(0)),
            _ => unreachable!("an answer has its call's subject"),
        }
    }

    /// The request that puts this command in the log.
    pub(in crate::client) fn proposal(&self, operation: Operation, payload: &[u8]) -> Request {
        let command = Command { client: self.client, operation, payload }.encode();
        Request::Propose { attempt: 0, commands: vec![command] }
    }

    async fn response_to(&self, call: Call) -> Outcome {
        let (waiter, coming) = oneshot::channel();
        let guard = Guard(&self.engine, self.engine.update(|calls| calls.begin(call, waiter)));
        let response = coming.await.expect("only its guard ends a call unanswered");
        // The answer has ended the call.
        std::mem::forget(guard);
        response
    }
}
