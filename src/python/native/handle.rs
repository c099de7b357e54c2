//! A Rust value that Python can close at any time, and that a forked process must not touch.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Called in the child of each fork, which has none of the client's threads.
#[pyfunction]
pub fn note_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Handle<T> {
    value: Mutex<Option<Arc<T>>>,
    forks: u32,
}

impl<T> Handle<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(Some(Arc::new(value))), forks: FORKS.load(Ordering::Relaxed) }
    }

    pub fn get(&self) -> PyResult<Arc<T>> {
        if self.is_inherited() {
            let why = "this was made before the process forked; make a new Client in the child";
            return Err(PyRuntimeError::new_err(why));
        }
        lock(&self.value).clone().ok_or_else(|| PyValueError::new_err("it has been closed"))
    }

    /// Closes it. The value goes once what is under way with it has ended.
    pub fn take(&self) -> Option<Arc<T>> {
        if self.is_inherited() { None } else { lock(&self.value).take() }
    }

    fn is_inherited(&self) -> bool {
        self.forks != FORKS.load(Ordering::Relaxed)
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Dropping it would wait for a thread that only the parent has.
            std::mem::forget(self.value.get_mut().map(Option::take));
        }
    }
}
