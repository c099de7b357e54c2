//! Sessions, tickets and replies.

use std::sync::atomic::{AtomicU32, Ordering};

use async_lock::Mutex;
use diarchy::client;
use pyo3::exceptions::PyStopIteration;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;

use super::errors::exception;
use super::handle::Handle;
use super::operation::{Operation, block_on, now_or_never};
use super::values::Data;

/// A task that always finds room would otherwise keep its event loop to itself.
const SUBMITS_PER_TURN: u32 = 1024;

#[pyclass(frozen, module = "diarchy._native")]
pub struct Session {
    session: Handle<client::Session>,
    tries: AtomicU32,
    #[pyo3(get)]
    id: u64,
    #[pyo3(get)]
    committed: u64,
}

impl From<client::Session> for Session {
    fn from(session: client::Session) -> Self {
        let client::Opened { id, committed, .. } = session.opened();
        Self { session: Handle::new(session), tries: AtomicU32::new(1), id: id.0.0, committed }
    }
}

impl Session {
    fn send(&self, message: Data) -> PyResult<impl Future<Output = PyResult<Ticket>> + use<>> {
        let session = self.session.get()?;
        Ok(async move {
            let ticket = session.submit_async(&message).await.map_err(exception)?;
            Ok(Ticket { number: ticket.number(), ticket: Handle::new(Mutex::new(ticket)) })
        })
    }
}

#[pymethods]
impl Session {
    fn submit(&self, py: Python, message: Data) -> PyResult<Ticket> {
        block_on(py, self.send(message)?)
    }

    /// None if there is no room, or it is time to let other tasks run.
    fn try_submit(&self, message: Data) -> PyResult<Option<Ticket>> {
        if self.tries.fetch_add(1, Ordering::Relaxed).is_multiple_of(SUBMITS_PER_TURN) {
            return Ok(None);
        }
        now_or_never(self.send(message)?)
    }

    fn start_submit(&self, message: Data) -> PyResult<Operation> {
        self.send(message).map(Operation::new)
    }

    fn close(&self) {
        self.session.take();
    }
}

/// Stands for one message's reply. Dropping it discards the reply, not the message.
///
/// In asyncio, await it in place of calling `wait`.
#[pyclass(frozen, module = "diarchy")]
pub struct Ticket {
    ticket: Handle<Mutex<client::Ticket>>,
    /// The message's number in its session, counted from 1.
    #[pyo3(get)]
    number: u64,
}

impl Ticket {
    fn reply(&self) -> PyResult<impl Future<Output = PyResult<Reply>> + use<>> {
        let ticket = self.ticket.get()?;
        Ok(async move { (&mut *ticket.lock().await).await.map(Reply::from).map_err(exception) })
    }
}

#[pymethods]
impl Ticket {
    /// Whether `wait` would return at once.
    fn is_ready(&self) -> PyResult<bool> {
        Ok(self.ticket.get()?.try_lock().is_some_and(|mut ticket| ticket.is_ready()))
    }

    /// Waits for the commit. After `TimedOut` the message is still being retried: wait again.
    fn wait(&self, py: Python) -> PyResult<Reply> {
        block_on(py, self.reply()?)
    }

    fn __await__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if self.is_ready()? {
            return Ok(Bound::new(py, Ready(Py::new(py, self.wait(py)?)?))?.into_any());
        }
        static FINISH: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let finish = FINISH.import(py, "diarchy._reactor", "finish")?;
        finish.call1((Operation::new(self.reply()?),))?.call_method0("__await__")
    }
}

/// Gives `await` a reply that is at hand without running any Python code.
#[pyclass(frozen)]
struct Ready(Py<Reply>);

#[pymethods]
impl Ready {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<()> {
        Err(PyStopIteration::new_err((self.0.clone_ref(py),)))
    }
}

/// A message's commit.
#[pyclass(frozen, eq, module = "diarchy")]
#[derive(PartialEq)]
pub struct Reply(client::Reply);

impl From<client::Reply> for Reply {
    fn from(reply: client::Reply) -> Self {
        Self(reply)
    }
}

#[pymethods]
impl Reply {
    /// Its place in the log, and the first part of its outputs' positions.
    #[getter]
    fn index(&self) -> u64 {
        self.0.index.0
    }

    /// What the application replied.
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.bytes)
    }

    fn __repr__(&self, py: Python) -> String {
        format!("Reply(index={}, data={:?})", self.index(), self.data(py))
    }
}
