//! Contending for a lease, and listing them.

use async_lock::Mutex;
use diarchy::client;
use diarchy::protocol::Index;
use diarchy::service::leases;
use pyo3::prelude::*;

use super::errors::exception;
use super::handle::Handle;
use super::operation::Operation;
use super::values::Seconds;

#[pyclass(frozen, module = "diarchy._native")]
pub struct Lease(Handle<client::Lease>);

impl From<client::Lease> for Lease {
    fn from(lease: client::Lease) -> Self {
        Self(Handle::new(lease))
    }
}

#[pymethods]
impl Lease {
    fn token(&self) -> PyResult<Option<u64>> {
        Ok(self.0.get()?.token().map(|token| token.0))
    }

    fn set_progress(&self, progress: u64) -> PyResult<()> {
        self.0.get().map(|lease| lease.set_progress(progress))
    }

    fn publish(&self, address: &str) -> PyResult<()> {
        self.0.get()?.publish(address).map_err(exception)
    }

    fn resign(&self, token: u64) -> PyResult<()> {
        self.0.get().map(|lease| lease.resign(Index(token)))
    }

    fn next_change(&self, patience: Seconds) -> PyResult<Operation> {
        let lease = self.0.get()?;
        Ok(Operation::new(async move {
            let change = lease.try_next_change_async(patience.0).await.map_err(exception)?;
            Ok(change.map(|change| match change {
                client::Change::Gained(Index(token)) => Change { gained: true, token },
                client::Change::Lost(Index(token)) => Change { gained: false, token },
            }))
        }))
    }

    fn release(&self, failed: bool) -> Operation {
        // A forked child leaves its parent's lease alone.
        let lease = self.0.get().ok();
        Operation::new(async move {
            if let Some(lease) = lease {
                lease.release_async(failed).await;
            }
            Ok(None::<()>)
        })
    }
}

/// The lease with this token has been gained, or else lost.
#[pyclass(frozen, eq, get_all, module = "diarchy")]
#[derive(PartialEq)]
pub struct Change {
    gained: bool,
    token: u64,
}

#[pymethods]
impl Change {
    fn __repr__(&self) -> String {
        format!(
            "Change(gained={}, token={})",
            if self.gained { "True" } else { "False" },
            self.token
        )
    }
}

#[pyclass(frozen, module = "diarchy._native")]
pub struct LeaseWatch(Handle<Mutex<client::LeaseWatch>>);

impl From<client::LeaseWatch> for LeaseWatch {
    fn from(watch: client::LeaseWatch) -> Self {
        Self(Handle::new(Mutex::new(watch)))
    }
}

#[pymethods]
impl LeaseWatch {
    fn next_list(&self) -> PyResult<Operation> {
        let watch = self.0.get()?;
        Ok(Operation::new(async move {
            let list = watch.lock().await.next_list_async().await.map_err(exception)?;
            Ok(Vec::from_iter(list.into_iter().map(LeaseStatus::from)))
        }))
    }
}

/// Who held a lease a moment ago, and who waited, the best first. It gives nobody the right to act.
#[pyclass(frozen, get_all, module = "diarchy")]
pub struct LeaseStatus {
    name: String,
    token: Option<u64>,
    holder: Option<Contender>,
    waiting: Vec<Contender>,
}

impl From<leases::LeaseStatus> for LeaseStatus {
    fn from(leases::LeaseStatus { name, holder, waiting }: leases::LeaseStatus) -> Self {
        let (token, holder) = holder.map(|(token, holder)| (token.0, holder.into())).unzip();
        Self { name, token, holder, waiting: waiting.into_iter().map(Into::into).collect() }
    }
}

/// One that holds a lease or waits for it. `ttl` is in seconds.
#[pyclass(frozen, get_all, module = "diarchy")]
#[derive(Clone)]
pub struct Contender {
    id: String,
    ttl: f64,
    progress: u64,
    faults: u32,
    priority: i64,
}

impl From<leases::ContenderStatus> for Contender {
    fn from(status: leases::ContenderStatus) -> Self {
        let leases::ContenderStatus { id, ttl, progress, faults, priority } = status;
        Self { id, ttl: ttl.as_secs_f64(), progress, faults, priority }
    }
}
