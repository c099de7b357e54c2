//! Keeps the data folder of a superseded cluster from ever running again.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::server::Error;

const TEXT: &str = "A takeover or a restore has founded a new cluster in place of this one.\n\
    No node starts on this folder, since the two clusters would commit different messages.\n";

pub(super) struct Fence(PathBuf);

impl Fence {
    /// Fails if the folder is fenced already.
    pub(super) fn check(folder: &Path) -> Result<Self, Error> {
        let marker = folder.join("superseded");
        if marker.exists() { Err(Error::Superseded) } else { Ok(Self(marker)) }
    }

    /// If this fails, the node is fenced again when it next reaches one of the new cluster.
    pub(super) fn raise(&self) {
        let write = || -> io::Result<()> {
            File::create(&self.0)?.write_all(TEXT.as_bytes())?;
            File::open(self.0.with_file_name("."))?.sync_all()
        };
        if let Err(error) = write() {
            tracing::error!(%error, "cannot mark the data folder as superseded");
        }
    }
}
