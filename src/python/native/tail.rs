//! Outputs and their positions.

use async_lock::Mutex;
use diarchy::{client, service};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::errors::exception;
use super::handle::Handle;
use super::operation::{Operation, block_on};

/// Names an output for good. `str` gives INDEX.ORDINAL, and `Position` takes that back.
#[pyclass(frozen, eq, ord, hash, from_py_object, module = "diarchy")]
#[derive(Clone, Copy, PartialEq, PartialOrd, Hash)]
pub struct Position(service::Position);

impl From<Position> for service::Position {
    fn from(position: Position) -> Self {
        position.0
    }
}

#[pymethods]
impl Position {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).map_err(PyValueError::new_err)
    }

    /// The index of the message that gave the output.
    #[getter]
    fn index(&self) -> u64 {
        self.0.index.0
    }

    /// Which of that message's outputs it is, counted from 0.
    #[getter]
    fn ordinal(&self) -> u32 {
        self.0.ordinal
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Position('{}')", self.0)
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.__str__(),)
    }
}

/// One output of the application.
#[pyclass(frozen, eq, module = "diarchy")]
#[derive(PartialEq)]
pub struct Output(service::Output);

#[pymethods]
impl Output {
    #[getter]
    fn position(&self) -> Position {
        Position(self.0.position)
    }

    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.bytes)
    }

    /// Empty if the application gave it none.
    #[getter]
    fn topic(&self) -> &str {
        &self.0.topic
    }

    fn __repr__(&self, py: Python) -> String {
        let (position, topic) = (self.position().__repr__(), PyString::new(py, self.topic()));
        format!("Output(position={position}, data={:?}, topic={topic:?})", self.data(py))
    }
}

/// The outputs, in order, each once. It can be read on after `TimedOut`.
#[pyclass(frozen, module = "diarchy")]
pub struct Tail(Handle<Mutex<client::Tail>>);

impl From<client::Tail> for Tail {
    fn from(tail: client::Tail) -> Self {
        Self(Handle::new(Mutex::new(tail)))
    }
}

impl Tail {
    fn output(&self) -> PyResult<impl Future<Output = PyResult<Option<Output>>> + use<>> {
        let tail = self.0.get()?;
        Ok(async move {
            let next = tail.lock().await.next_async().await;
            next.map(|output| output.map(Output).map_err(exception)).transpose()
        })
    }
}

#[pymethods]
impl Tail {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Output>> {
        match self._next_if_ready()? {
            None => block_on(py, self.output()?),
            ready => Ok(ready),
        }
    }

    /// Where a later tail should go on: at the last output given, or beyond any others that have
    /// been passed over since.
    #[getter]
    fn position(&self) -> PyResult<Option<Position>> {
        let tail = self.0.get()?;
        let busy = || PyRuntimeError::new_err("the tail is being read; ask between two outputs");
        Ok(tail.try_lock().ok_or_else(busy)?.position().map(Position))
    }

    /// Ends its connection.
    fn close(&self) {
        self.0.take();
    }

    fn _next_if_ready(&self) -> PyResult<Option<Output>> {
        let tail = self.0.get()?;
        let next = tail.try_lock().filter(|tail| tail.is_ready()).and_then(|mut tail| tail.next());
        next.map(|output| output.map(Output).map_err(exception)).transpose()
    }

    fn _start_next(&self) -> PyResult<Operation> {
        self.output().map(Operation::new)
    }
}
