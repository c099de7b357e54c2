//! The blocking client.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::connection::Connection;
use super::hub::Hub;
use super::order::Errand;
use super::survey::{LONG_WAIT, Survey};
use super::{Access, Caller, Console, Error, Lease, LeaseWatch, Reading, Report, Session, Tail};
use crate::config::Cluster;
use crate::protocol::{Index, NodeId, Order};
use crate::service::leases::Terms;
use crate::service::{Request, SessionId, Which};

/// A way into one cluster, which threads may share. All its sessions use one connection and one
/// background thread; each tail, status and order makes a connection of its own.
pub struct Client {
    access: Access,
    hub: OnceLock<Arc<Hub>>,
    timeout: Duration,
    expiry: Duration,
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
        Self { access, hub: OnceLock::new(), timeout: Duration::from_secs(30), expiry }
    }

    /// How long a call waits with no progress before [`Error::TimedOut`]. The default is 30 s.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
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
        self.open(Which::New)
    }

    /// Opens the session of this name, new or not, and takes it from any other client.
    pub fn named_session(&self, name: &str) -> Result<Session, Error> {
        self.open(Which::Named(name))
    }

    /// Takes over a session by its number. [`Session::opened`] tells what has committed.
    pub fn resume_session(&self, id: SessionId) -> Result<Session, Error> {
        self.open(Which::Existing(id))
    }

    pub fn tail(&self, reading: Reading) -> Result<Tail, Error> {
        Tail::new(&self.access, reading, self.timeout)
    }

    /// Starts to contend for a lease, on a connection and a thread of its own.
    pub fn contend(&self, terms: Terms) -> Result<Lease, Error> {
        Lease::new(&self.access, terms)
    }

    /// For single requests that belong to no session, on a connection and a thread of its own.
    pub fn caller(&self) -> Result<Caller, Error> {
        Caller::start(&self.access, self.timeout)
    }

    /// Watches the lease of this name, or all.
    pub fn leases(&self, name: Option<&str>) -> Result<LeaseWatch, Error> {
        LeaseWatch::new(&self.access, name, self.timeout)
    }

    /// Asks every node, and waits at most 1.5 s for those that are silent.
    pub fn status(&self) -> Result<Report, Error> {
        let mut connection = Connection::new(&self.access)?;
        let mut survey = Survey::new(self.access.routes(), self.cluster().founding_roster().into());
        loop {
            connection.turn(&mut survey, LONG_WAIT)?;
            survey.probe(connection.now(), &connection.links);
            if let Some(report) = survey.report(connection.now()) {
                return Ok(report);
            }
        }
    }

    /// Gives an order to the node `to`, or else to the sequencer. It returns once the order has
    /// committed, at or before the index returned. After [`Error::Refused`] it never will.
    pub fn order(&self, order: Order, to: Option<NodeId>) -> Result<Index, Error> {
        self.run_errand(Request::Order(order), to)
    }

    /// Keeps no more outputs for this stage. It returns as [`Self::order`] does.
    pub fn detach(&self, stage: &str) -> Result<Index, Error> {
        self.run_errand(Request::Detach(stage.into()), None)
    }

    fn run_errand(&self, request: Request, to: Option<NodeId>) -> Result<Index, Error> {
        let mut connection = Connection::new(&self.access)?;
        let mut errand = Errand::new(self.access.routes(), request, to);
        while !errand.is_done() && connection.now() < self.timeout {
            connection.turn(&mut errand, self.timeout)?;
        }
        errand.finish()
    }

    pub(crate) fn console(&self) -> Result<Console, Error> {
        Console::new(&self.access, self.timeout)
    }

    fn open(&self, which: Which) -> Result<Session, Error> {
        let hub = match self.hub.get() {
            Some(hub) => hub,
            None => {
                let started = Arc::new(Hub::start(&self.access)?);
                self.hub.get_or_init(|| started)
            }
        };
        Session::open(Arc::clone(hub), which, self.expiry, self.timeout)
    }
}
