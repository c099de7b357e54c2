//! What all requests share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::Semaphore;

use super::Sample;
use super::problem::Problem;
use crate::client::{Access, Caller, Client, Error, Session};
use crate::config::Cluster;
use crate::wire::Keys;

/// How long a request waits for the cluster.
const PATIENCE: Duration = Duration::from_secs(10);

/// How many requests may wait for the cluster at once. The other connections are left for probes.
pub(super) const MOST_WAITING: usize = 192;

pub(super) struct Shared {
    pub(super) tokens: Option<Keys>,
    pub(super) sample: Mutex<Arc<Sample>>,
    pub(super) client: Client,
    /// The latest status document, and when it was made.
    pub(super) survey: Arc<tokio::sync::Mutex<Option<(Instant, Value)>>>,
    /// For messages with no key. Like the caller, it is made when first needed.
    session: Mutex<Option<Arc<Session>>>,
    caller: Mutex<Option<Arc<Caller>>>,
    places: Arc<Semaphore>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    pub(super) fn new(
        cluster: &Cluster,
        tokens: Option<Keys>,
        first: Sample,
    ) -> Result<Self, Error> {
        Ok(Self {
            tokens,
            sample: Mutex::new(Arc::new(first)),
            client: Client::new(Access::to(cluster.clone())?).with_timeout(PATIENCE),
            survey: Arc::default(),
            session: Mutex::default(),
            caller: Mutex::default(),
            places: Arc::new(Semaphore::new(MOST_WAITING)),
        })
    }

    pub(super) fn sample(&self) -> Arc<Sample> {
        lock(&self.sample).clone()
    }

    pub(super) fn caller(&self) -> Result<Arc<Caller>, Error> {
        let mut slot = lock(&self.caller);
        let caller = slot.take().map_or_else(|| self.client.caller().map(Arc::new), Ok)?;
        Ok(slot.insert(caller).clone())
    }

    /// It is opened outside the lock, so that in an outage the requests do not wait in turn.
    pub(super) fn session(&self) -> Result<Arc<Session>, Error> {
        if let Some(session) = lock(&self.session).clone() {
            return Ok(session);
        }
        let opened = Arc::new(self.client.session()?);
        Ok(lock(&self.session).get_or_insert(opened).clone())
    }

    pub(super) fn forget_session(&self, ended: &Arc<Session>) {
        lock(&self.session).take_if(|session| Arc::ptr_eq(session, ended));
    }

    /// Runs work that blocks. It keeps its place until it ends, even if the caller has hung up.
    pub(super) async fn wait_for<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            Problem::unavailable(format!("{MOST_WAITING} requests are under way; try again"))
        })?;
        let done = tokio::task::spawn_blocking(move || {
            let _place = place;
            work(&self)
        });
        done.await.map_err(Problem::unavailable)?
    }
}
