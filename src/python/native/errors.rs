//! The exception for each error of the client. `errors.py` defines them.

use std::error::Error as _;

use diarchy::client::{Ended, Error, NotTaken, Stall};
use diarchy::service::kv::Rejection;
use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

pub mod class {
    use pyo3::import_exception;

    import_exception!(diarchy.errors, Error);
    import_exception!(diarchy.errors, ConditionFailed);
    import_exception!(diarchy.errors, ConfigError);
    import_exception!(diarchy.errors, Denied);
    import_exception!(diarchy.errors, QueryFailed);
    import_exception!(diarchy.errors, ReplyForgotten);
    import_exception!(diarchy.errors, SessionEnded);
    import_exception!(diarchy.errors, Superseded);
    import_exception!(diarchy.errors, TailEnded);
    import_exception!(diarchy.errors, TimedOut);
}

pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    let text = causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"));
    match error {
        Error::Config(_) => class::ConfigError::new_err(text),
        Error::Superseded | Error::TimedOut(Stall::Superseded) => class::Superseded::new_err(text),
        Error::TimedOut(_) | Error::Rejected(Rejection::Forgotten) => {
            class::TimedOut::new_err(text)
        }
        Error::Ended(Ended { in_doubt, .. }) => {
            class::SessionEnded::new_err((text, in_doubt.start, in_doubt.end))
        }
        Error::ReplyForgotten => class::ReplyForgotten::new_err(text),
        Error::Tail(_) => class::TailEnded::new_err(text),
        Error::Denied(_) | Error::Forbidden(_) | Error::Rejected(Rejection::Full) => {
            class::Denied::new_err(text)
        }
        Error::Rejected(_) => class::ConditionFailed::new_err(text),
        Error::QueryFailed(_) | Error::ApplicationDown(_) => class::QueryFailed::new_err(text),
        Error::NotTaken(NotTaken::TooLarge(_)) | Error::Terms(_) | Error::Key(_) => {
            PyValueError::new_err(text)
        }
        _ => class::Error::new_err(text),
    }
}
