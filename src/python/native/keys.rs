//! Keys and values.

use async_lock::Mutex;
use diarchy::client::{self, KeyEvent};
use diarchy::protocol::Index;
use diarchy::service::kv::{self, Conditions, Fence};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::errors::exception;
use super::handle::Handle;
use super::operation::Operation;

/// A lease, its token, and a version.
pub type Only = (Option<String>, Option<u64>, Option<u64>);

pub fn conditions((lease, token, if_version): Only) -> PyResult<Conditions> {
    // A holder's `token()` is None once it has lost the lease, and that must not drop the fence.
    if lease.is_some() != token.is_some() {
        return Err(PyValueError::new_err("give both a lease and its token, or neither"));
    }
    let fence = lease.zip(token).map(|(lease, token)| Fence { lease, token: Index(token) });
    Ok(Conditions { fence, if_version: if_version.map(Index) })
}

/// A key, with its value and the version that a write gave it.
#[pyclass(frozen, get_all, module = "diarchy")]
pub struct Item {
    key: String,
    value: Py<PyBytes>,
    version: u64,
}

#[pymethods]
impl Item {
    fn __repr__(&self) -> String {
        format!("Item(key={:?}, value={}, version={})", self.key, self.value, self.version)
    }
}

impl From<kv::Item> for Item {
    fn from(kv::Item { key, value, version }: kv::Item) -> Self {
        Self { key, value: bytes(&value), version: version.0 }
    }
}

/// A write of a key. `value` is None if the key was deleted.
#[pyclass(frozen, get_all, module = "diarchy")]
pub struct KeyChange {
    key: String,
    value: Option<Py<PyBytes>>,
    version: u64,
}

fn bytes(value: &[u8]) -> Py<PyBytes> {
    Python::attach(|py| PyBytes::new(py, value).unbind())
}

pub fn items(items: Vec<kv::Item>) -> Vec<Item> {
    items.into_iter().map(Item::from).collect()
}

#[derive(IntoPyObject)]
enum Event {
    Listed(Vec<Item>),
    Changed(KeyChange),
}

#[pyclass(frozen, module = "diarchy._native")]
pub struct KeyWatch(Handle<Mutex<client::KeyWatch>>);

impl From<client::KeyWatch> for KeyWatch {
    fn from(watch: client::KeyWatch) -> Self {
        Self(Handle::new(Mutex::new(watch)))
    }
}

#[pymethods]
impl KeyWatch {
    fn next_event(&self) -> PyResult<Operation> {
        let watch = self.0.get()?;
        Ok(Operation::new(async move {
            Ok(match watch.lock().await.next_event_async().await.map_err(exception)? {
                KeyEvent::Listed(listed) => Event::Listed(items(listed)),
                KeyEvent::Changed(kv::KeyChange { key, value, version }) => {
                    let value = value.as_deref().map(bytes);
                    Event::Changed(KeyChange { key, value, version: version.0 })
                }
            })
        }))
    }
}
