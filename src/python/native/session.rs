//! Sessions, tickets and replies.

use async_lock::Mutex;
use diarchy::client;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::errors::exception;
use super::handle::Handle;
use super::operation::{Operation, block_on, now_or_never};
use super::values::Data;

#[pyclass(frozen, module = "diarchy._native")]
pub struct Session {
    session: Handle<client::Session>,
    #[pyo3(get)]
    id: u64,
    #[pyo3(get)]
    committed: u64,
}

impl From<client::Session> for Session {
    fn from(session: client::Session) -> Self {
        let client::Opened { id, committed, .. } = session.opened();
        Self { session: Handle::new(session), id: id.0.0, committed }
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

    fn submit_if_room(&self, message: Data) -> PyResult<Option<Ticket>> {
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

    fn _start_wait(&self) -> PyResult<Operation> {
        self.reply().map(Operation::new)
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
