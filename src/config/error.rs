//! What is wrong with a cluster folder, and what to do about it.

use std::fmt;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Error {
    pub path: PathBuf,
    /// Counted from 1.
    pub line: Option<usize>,
    pub cause: String,
    pub remedy: String,
}

impl Error {
    pub(super) fn new(path: &Path, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { path: path.into(), line: None, cause: cause.into(), remedy: remedy.into() }
    }

    pub(super) fn unreadable(path: &Path, error: &io::Error, if_missing: &str) -> Self {
        let remedy = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => if_missing,
            io::ErrorKind::InvalidData => "save the file as UTF-8",
            _ => "check that it is a file, and that this user may read it",
        };
        Self::new(path, format!("cannot read it: {error}"), remedy)
    }

    pub(super) fn unwritable(path: &Path, error: impl fmt::Display) -> Self {
        let remedy = "check that its folder exists, that this user may write there, and that the \
            disk has room";
        Self::new(path, format!("cannot write it: {error}"), remedy)
    }

    pub(super) fn taken(path: &Path) -> Self {
        Self::new(path, "it already exists", "choose another name: nothing is ever overwritten")
    }

    pub(super) fn not_made(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::AlreadyExists => Self::taken(path),
            _ => Self::unwritable(path, error),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        write!(f, ": {}\n  remedy: {}", self.cause, self.remedy)
    }
}

impl std::error::Error for Error {}

/// A mistake at a place in the cluster file's text.
pub(super) struct Mistake {
    offset: Option<usize>,
    cause: String,
    remedy: String,
}

impl Mistake {
    pub fn new(
        span: impl Into<Option<Range<usize>>>,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let offset = span.into().map(|span| span.start);
        Self { offset, cause: cause.into(), remedy: remedy.into() }
    }

    pub fn locate(self, path: &Path, text: &str) -> Error {
        let line = |offset| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Error { line: self.offset.map(line), ..Error::new(path, self.cause, self.remedy) }
    }
}
