//! The way in. A new kind of request is one method here that gives an `Operation`.

use std::path::PathBuf;
use std::sync::Arc;

use diarchy::client::{self, Reading};
use diarchy::protocol::Index;
use diarchy::service::Topics;
use diarchy::service::leases::Terms;
use diarchy::service::{KeyedOutcome, SessionId, SessionRefusal};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::errors::{class, exception};
use super::handle::Handle;
use super::keys::{Item, KeyWatch, Only, conditions, items};
use super::leases::{Lease, LeaseWatch};
use super::operation::{Operation, block_on};
use super::session::{Reply, Session};
use super::tail::{Position, Tail};
use super::values::{Data, Seconds};

#[pyclass(frozen, module = "diarchy._native")]
pub struct Client(Handle<client::Client>);

#[derive(FromPyObject)]
enum Which {
    Named(String),
    Numbered(u64),
}

impl Client {
    fn start<T, F>(&self, work: impl FnOnce(Arc<client::Client>) -> F) -> PyResult<Operation>
    where
        T: for<'py> IntoPyObject<'py>,
        F: Future<Output = PyResult<T>> + Send + 'static,
    {
        Ok(Operation::new(work(self.0.get()?)))
    }

    fn keys(&self) -> PyResult<client::Keys> {
        self.0.get()?.keys().map_err(exception)
    }
}

#[pymethods]
impl Client {
    #[new]
    fn new(folder: PathBuf, timeout: Seconds, expiry: Option<Seconds>) -> PyResult<Self> {
        let client = client::Client::connect(folder).map_err(exception)?.with_timeout(timeout.0);
        let expiry = expiry.map_or(client.cluster().session_expiry, |it| it.0);
        Ok(Self(Handle::new(client.with_expiry(expiry))))
    }

    fn session(&self, which: Option<Which>) -> PyResult<Operation> {
        self.start(|client| async move {
            let session = match which {
                None => client.session_async().await,
                Some(Which::Named(name)) => client.named_session_async(&name).await,
                Some(Which::Numbered(id)) => {
                    client.resume_session_async(SessionId(Index(id))).await
                }
            };
            session.map(Session::from).map_err(exception)
        })
    }

    fn submit_once(&self, key: Data, message: Data) -> PyResult<Operation> {
        self.start(|client| async move {
            let caller = client.caller().map_err(exception)?;
            match caller.submit_once_async(&key, &message).await.map_err(exception)? {
                KeyedOutcome::Committed { index, reply } => {
                    Ok(Reply::from(client::Reply { index, bytes: reply }))
                }
                KeyedOutcome::OtherMessage => Err(PyValueError::new_err(
                    "this key was used for another message; give each its own",
                )),
                KeyedOutcome::Full => Err(class::Denied::new_err(
                    "the cluster has no room for a new key; try again once some have expired",
                )),
                KeyedOutcome::FedByUpstream => {
                    Err(class::Denied::new_err(SessionRefusal::FedByUpstream.to_string()))
                }
            }
        })
    }

    fn query(&self, query: Data) -> PyResult<Operation> {
        self.start(|client| async move {
            client.query_async(&query).await.map(Reply::from).map_err(exception)
        })
    }

    fn get(&self, key: String) -> PyResult<Operation> {
        let keys = self.keys()?;
        Ok(Operation::new(async move {
            Ok(keys.get_async(&key).await.map_err(exception)?.map(Item::from))
        }))
    }

    fn put(&self, key: String, value: Data, only: Only) -> PyResult<Operation> {
        let (keys, only) = (self.keys()?, conditions(only)?);
        Ok(Operation::new(async move {
            Ok(keys.put_async(&key, &value, only).await.map_err(exception)?.0)
        }))
    }

    fn delete(&self, key: String, only: Only) -> PyResult<Operation> {
        let (keys, only) = (self.keys()?, conditions(only)?);
        Ok(Operation::new(async move { keys.delete_async(&key, only).await.map_err(exception) }))
    }

    fn items(&self, prefix: String) -> PyResult<Operation> {
        let keys = self.keys()?;
        Ok(Operation::new(
            async move { keys.list_async(&prefix).await.map(items).map_err(exception) },
        ))
    }

    fn follow(&self, prefix: &str) -> PyResult<KeyWatch> {
        self.keys()?.follow(prefix).map(KeyWatch::from).map_err(exception)
    }

    fn tail(
        &self,
        after: Option<Position>,
        follow: bool,
        node: Option<&str>,
        topics: Option<Vec<String>>,
    ) -> PyResult<Tail> {
        let client = self.0.get()?;
        let node = node.map(|name| client.cluster().node(name).map(|node| node.id));
        let (after, node) = (after.map(Into::into), node.transpose().map_err(exception)?);
        let tail = client.tail(Reading { after, follow, node }).map_err(exception)?;
        match topics.map(Topics::new) {
            Some(Ok(topics)) => Ok(tail.with_topics(topics).into()),
            Some(Err(why)) => Err(pyo3::exceptions::PyValueError::new_err(why.to_string())),
            None => Ok(tail.into()),
        }
    }

    fn contend(
        &self,
        py: Python,
        lease: String,
        id: String,
        ttl: Seconds,
        priority: i64,
    ) -> PyResult<Lease> {
        let (client, terms) = (self.0.get()?, Terms { lease, id, ttl: ttl.0, priority });
        block_on(py, async {
            client.contend_async(terms).await.map(Lease::from).map_err(exception)
        })
    }

    fn leases(&self, name: Option<&str>) -> PyResult<LeaseWatch> {
        self.0.get()?.leases(name).map(LeaseWatch::from).map_err(exception)
    }

    fn close(&self) {
        self.0.take();
    }
}
