//! Why an operation was not carried out.

use std::io;
use std::path::{Path, PathBuf};

use crate::{client, config, storage};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request was sound, and the state of the cluster does not allow it.
    #[error("{cause}\n  remedy: {remedy}")]
    Refused { cause: String, remedy: String },
    #[error("{path}: {cause}\n  remedy: {remedy}")]
    File { path: PathBuf, cause: String, remedy: &'static str },
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
}

impl Error {
    pub(super) fn refused(cause: impl ToString, remedy: impl ToString) -> Self {
        Self::Refused { cause: cause.to_string(), remedy: remedy.to_string() }
    }

    pub(super) fn file(path: &Path, cause: impl ToString, remedy: &'static str) -> Self {
        Self::File { path: path.into(), cause: cause.to_string(), remedy }
    }

    pub(super) fn unwritable(path: &Path, error: &io::Error) -> Self {
        let remedy = "check that its folder exists, that this user may write there, and that the \
            disk has room";
        Self::file(path, format_args!("cannot write it: {error}"), remedy)
    }
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        use crate::protocol::Refusal::{WouldLoseQuorum, WouldLoseSite};
        let remedy = match error {
            client::Error::Config(error) => return Self::Config(error),
            client::Error::Refused(WouldLoseSite) => "first add another node in that site",
            client::Error::Refused(WouldLoseQuorum) => {
                "first start, replace or remove the nodes that are down"
            }
            _ => "see `diarchy status`; it is safe to run this command again",
        };
        Self::refused(error, remedy)
    }
}
