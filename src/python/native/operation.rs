//! Runs a Rust future for a Python thread or for an asyncio loop.
//!
//! The client's threads never run Python code, so they need no GIL and cannot be held up by it.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::handle::{Handle, lock};

/// How long Ctrl-C may go unnoticed.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

thread_local! {
    static UNPARK: Waker = Arc::new(Unpark(thread::current())).into();
}

/// Other Python threads run while it waits, and so do signal handlers.
pub fn block_on<T>(py: Python, future: impl Future<Output = PyResult<T>>) -> PyResult<T> {
    let mut future = pin!(future);
    loop {
        match UNPARK.with(|waker| future.as_mut().poll(&mut Context::from_waker(waker))) {
            Poll::Ready(outcome) => return outcome,
            Poll::Pending => py.detach(|| thread::park_timeout(SIGNAL_CHECK)),
        }
        py.check_signals()?;
    }
}

/// The outcome, if the future has one without waiting.
pub fn now_or_never<T>(future: impl Future<Output = PyResult<T>>) -> PyResult<Option<T>> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome.map(Some),
        Poll::Pending => Ok(None),
    }
}

type Boxed = Pin<Box<dyn Future<Output = PyResult<Py<PyAny>>> + Send>>;

/// Work that is done only while it is waited for or polled. It gives its outcome once.
#[pyclass(frozen, generic, module = "diarchy._native")]
pub struct Operation(Handle<Mutex<Boxed>>);

impl Operation {
    pub fn new<T>(work: impl Future<Output = PyResult<T>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py>,
    {
        Self(Handle::new(Mutex::new(Box::pin(async {
            let value = work.await?;
            Python::attach(|py| value.into_py_any(py))
        }))))
    }
}

#[pymethods]
impl Operation {
    fn wait(&self, py: Python) -> PyResult<Py<PyAny>> {
        let future = self.0.get()?;
        self.cancel();
        block_on(py, lock(&future).as_mut())
    }

    /// The outcome in a tuple, or else None, and `notifier` will report `key` when to poll again.
    fn poll(&self, notifier: &Notifier, key: u64) -> PyResult<Option<(Py<PyAny>,)>> {
        let waker = Arc::new(Report { woken: Arc::clone(&notifier.0), key }).into();
        match lock(&*self.0.get()?).as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => Ok(Some((outcome?,))),
            Poll::Pending => Ok(None),
        }
    }

    fn cancel(&self) {
        self.0.take();
    }
}

/// A socket that an event loop watches, which is readable while operations are due to be polled.
#[pyclass(frozen, module = "diarchy._native")]
pub struct Notifier(Arc<Woken>);

struct Woken {
    keys: Mutex<Vec<u64>>,
    reader: UnixStream,
    writer: UnixStream,
}

struct Report {
    woken: Arc<Woken>,
    key: u64,
}

impl Wake for Report {
    fn wake(self: Arc<Self>) {
        let mut keys = lock(&self.woken.keys);
        keys.push(self.key);
        if keys.len() == 1 {
            // The socket holds one byte at the most, and both its ends are open.
            let _ = (&self.woken.writer).write_all(&[0]);
        }
    }
}

#[pymethods]
impl Notifier {
    #[new]
    fn new() -> PyResult<Self> {
        let (reader, writer) = UnixStream::pair()?;
        Ok(Self(Arc::new(Woken { keys: Mutex::default(), reader, writer })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    fn take_keys(&self) -> PyResult<Vec<u64>> {
        let mut keys = lock(&self.0.keys);
        if !keys.is_empty() {
            (&self.0.reader).read_exact(&mut [0])?;
        }
        Ok(std::mem::take(&mut keys))
    }
}
