//! A file or folder that gets its name only once it is whole.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::Error;

/// It is made in a hidden folder beside its place, which dropping this removes.
pub(super) struct Draft {
    target: PathBuf,
    scratch: PathBuf,
}

impl Draft {
    pub(super) fn new(target: &Path) -> Result<Self, Error> {
        let name = target.file_name().ok_or_else(|| taken(target))?.display();
        if target.symlink_metadata().is_ok() {
            return Err(taken(target));
        }
        let scratch = target.with_file_name(format!(".{name}.{}.tmp", std::process::id()));
        let made = DirBuilder::new().mode(0o700).create(&scratch);
        made.map_err(|error| Error::unwritable(target, &error))?;
        Ok(Self { target: target.into(), scratch })
    }

    /// Where to make it.
    pub(super) fn path(&self) -> PathBuf {
        self.scratch("draft")
    }

    /// A place for something that is needed only meanwhile.
    pub(super) fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.join(name)
    }

    pub(super) fn publish(self) -> Result<(), Error> {
        if self.target.symlink_metadata().is_ok() {
            return Err(taken(&self.target));
        }
        let flush_name = |()| File::open(self.scratch.join(".."))?.sync_all();
        let published = fs::rename(self.path(), &self.target).and_then(flush_name);
        published.map_err(|error| Error::unwritable(&self.target, &error))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // What is left behind is hidden, and never read.
        let _ = fs::remove_dir_all(&self.scratch);
    }
}

fn taken(path: &Path) -> Error {
    Error::file(path, "it already exists", "choose another name: nothing is ever overwritten")
}
