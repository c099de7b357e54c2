//! Acts for one client, under that client's own key, so that the nodes check its rights.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::problem::Problem;
use super::shared::{MOST_WAITING, lock};
use crate::client::{Access, Caller, Client, Error, Session};

/// How long a request waits for the cluster.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Delegate {
    pub(super) client: Client,
    pub(super) has_topic_limit: bool,
    /// For messages with no key. It is opened when first needed.
    session: Mutex<Option<Arc<Session>>>,
    /// All delegates share them.
    places: Arc<Semaphore>,
}

impl Delegate {
    pub(super) fn new(access: Access, has_topic_limit: bool, places: Arc<Semaphore>) -> Arc<Self> {
        let client = Client::new(access).with_timeout(PATIENCE);
        Arc::new(Self { client, has_topic_limit, session: Mutex::default(), places })
    }

    pub(super) fn caller(&self) -> Result<Caller, Error> {
        self.client.caller()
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
