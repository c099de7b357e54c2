//! Arguments, as Python gives them.

use std::ops::Deref;
use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyString;

/// `bytes`, a `bytearray`, or a `str` as UTF-8.
pub enum Data {
    Bytes(PyBackedBytes),
    Text(PyBackedStr),
}

impl FromPyObject<'_, '_> for Data {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyString>() {
            return value.extract().map(Self::Text);
        }
        value.extract().map(Self::Bytes).map_err(|_| {
            PyTypeError::new_err(format!("give bytes or a str, not {}", value.get_type()))
        })
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Text(text) => text.as_bytes(),
        }
    }
}

/// A number of seconds. Infinity is a wait that never ends.
pub struct Seconds(pub Duration);

impl FromPyObject<'_, '_> for Seconds {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.extract()? {
            seconds @ 0.0.. => {
                Ok(Self(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
            }
            other => Err(PyValueError::new_err(format!("give 0 or more seconds, not {other}"))),
        }
    }
}
