//! The trace file, which holds either a path through a model or a recording.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Recording;
use crate::models::trace::{FORMAT, VERSION};
use crate::models::{Trace, TraceError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TraceFile {
    Path(Trace),
    Run(Box<Recording>),
}

#[derive(Serialize, Deserialize)]
struct Versioned<R> {
    format: String,
    version: u32,
    run: Option<R>,
}

impl TraceFile {
    /// A recording may not be longer, in bytes.
    pub const MAX_BYTES: usize = 512 << 20;

    /// # Errors
    /// If the file cannot be read, or is not a trace of a version that this program reads.
    pub fn read(path: &Path) -> Result<Self, TraceError> {
        let mut json = Vec::new();
        File::open(path)?.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut json)?;
        Self::from_json(&json)
    }

    /// # Errors
    /// If the bytes are not a trace of a version that this program reads.
    pub fn from_json(json: &[u8]) -> Result<Self, TraceError> {
        if json.len() > Self::MAX_BYTES {
            return Err(TraceError::Damaged("it is longer than 512 MiB".into()));
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let damaged = |error: serde_json::Error| TraceError::Damaged(error.to_string());
        let head: Versioned<IgnoredAny> = serde_json::from_slice(json).map_err(damaged)?;
        if head.format == FORMAT && head.version != VERSION {
            return Err(TraceError::Version(head.version));
        }
        if head.format != FORMAT || head.run.is_none() {
            return Trace::from_json(json).map(Self::Path);
        }
        let whole: Versioned<_> = serde_json::from_slice(json).map_err(damaged)?;
        Ok(Self::Run(whole.run.expect("the head has one")))
    }
}

impl Recording {
    /// Writes it as a trace file.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let file = Versioned { format: FORMAT.into(), version: VERSION, run: Some(self) };
        serde_json::to_writer(&mut out, &file)?;
        writeln!(out)?;
        out.flush()
    }
}
