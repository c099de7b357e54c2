//! The way in.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_lite::future::block_on;

use super::sessions::Dispatcher;
use super::transport::Engine;
use super::{Access, Caller, Error, Lease, LeaseWatch, Reading, Session, SessionState, Tail};
use crate::config::Cluster;
use crate::service::leases::Terms;
use crate::service::{SessionId, Which};

/// A way into one cluster, which threads may share. All its sessions use one connection, and all
/// its single calls another. Each tail and lease has its own.
pub struct Client {
    access: Access,
    sessions: OnceLock<Arc<Engine<Dispatcher>>>,
    caller: OnceLock<Caller>,
    timeout: Duration,
    expiry: Duration,
}

/// Of two threads that start one at once, one drops its own and takes the other's.
fn started<T: Clone>(slot: &OnceLock<T>, start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let found = slot.get().cloned().map_or_else(start, Ok)?;
    Ok(slot.get_or_init(|| found).clone())
}

impl Client {
    /// Reads `cluster.toml` and `client.key` in `folder`. No node need be up yet.
    pub fn connect(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::new(Access::client(folder.as_ref())?))
    }

    /// Reads the node key in place of the client key, and so may give [orders](Self::order).
    pub fn connect_as_operator(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::new(Access::operator(folder.as_ref())?))
    }

    pub(crate) fn new(access: Access) -> Self {
        let expiry = access.cluster.session_expiry;
        let (sessions, caller) = Default::default();
        Self { access, sessions, caller, timeout: Duration::from_secs(30), expiry }
    }

    /// How long a call waits with no progress before [`Error::TimedOut`]. The default is 30 s.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, caller: OnceLock::new(), ..self }
    }

    /// How long the cluster keeps a session that no client holds. The default is the cluster
    /// file's `session_expiry`.
    #[must_use]
    pub fn with_expiry(self, expiry: Duration) -> Self {
        Self { expiry, ..self }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.access.cluster
    }

    /// Opens a new session.
    pub fn session(&self) -> Result<Session, Error> {
        block_on(self.session_async())
    }

    /// Like [`Self::session`].
    pub async fn session_async(&self) -> Result<Session, Error> {
        self.open(Which::New).await
    }

    /// Opens the session of this name, new or not, and takes it from any other client.
    pub fn named_session(&self, name: &str) -> Result<Session, Error> {
        block_on(self.named_session_async(name))
    }

    /// Like [`Self::named_session`].
    pub async fn named_session_async(&self, name: &str) -> Result<Session, Error> {
        self.open(Which::Named(name)).await
    }

    /// Takes over a session by its number. [`Session::opened`] tells what has committed.
    pub fn resume_session(&self, id: SessionId) -> Result<Session, Error> {
        block_on(self.resume_session_async(id))
    }

    /// Like [`Self::resume_session`].
    pub async fn resume_session_async(&self, id: SessionId) -> Result<Session, Error> {
        self.open(Which::Existing(id)).await
    }

    pub fn tail(&self, reading: Reading) -> Result<Tail, Error> {
        Ok(Tail::new(self.access.clone(), reading, self.timeout))
    }

    /// Starts to contend for a lease, on a connection and a thread of its own.
    pub fn contend(&self, terms: Terms) -> Result<Lease, Error> {
        Lease::new(&self.access, terms)
    }

    /// Like [`Self::contend`], but dropping the lease never blocks: its thread tells the cluster
    /// afterwards. Await [`Lease::release_async`] before the process ends.
    pub async fn contend_async(&self, terms: Terms) -> Result<Lease, Error> {
        self.contend(terms).map(Lease::detached)
    }

    /// For single requests that belong to no session.
    pub fn caller(&self) -> Result<Caller, Error> {
        Ok(started(&self.caller, || Caller::start(&self.access, self.timeout))?)
    }

    /// Watches the lease of this name, or all.
    pub fn leases(&self, name: Option<&str>) -> Result<LeaseWatch, Error> {
        LeaseWatch::new(Caller::start(&self.access, self.timeout)?, name)
    }

    pub(super) fn access(&self) -> &Access {
        &self.access
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }

    async fn open(&self, which: Which<'_>) -> Result<Session, Error> {
        let access = &self.access;
        let make =
            |client| Dispatcher::new(SessionState::new(client, access.routes(), access.timeout()));
        let engine = started(&self.sessions, || Engine::start(access, make).map(Arc::new))?;
        Session::open(engine, which, self.expiry, self.timeout).await
    }
}
