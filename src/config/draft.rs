//! Writes files and folders so that a crash leaves each whole or absent.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::Error;

pub const SECRET: u32 = 0o600;
pub const PUBLIC: u32 = 0o644;

/// A file or folder that gets its name only once it is whole. It is made in a hidden folder beside
/// its place, which dropping this removes.
pub struct Draft {
    target: PathBuf,
    scratch: PathBuf,
}

impl Draft {
    /// For a name that nothing has.
    pub fn new(target: &Path) -> Result<Self, Error> {
        check_free(target)?;
        Self::beside(target)
    }

    fn beside(target: &Path) -> Result<Self, Error> {
        let name = target.file_name().ok_or_else(|| Error::taken(target))?.display();
        let scratch = target.with_file_name(format!(".{name}.{}.tmp", std::process::id()));
        let made = DirBuilder::new().mode(0o700).create(&scratch);
        made.map_err(|error| Error::unwritable(target, error))?;
        Ok(Self { target: target.into(), scratch })
    }

    /// Where to make it.
    pub fn path(&self) -> PathBuf {
        self.scratch("draft")
    }

    /// A place for something that is needed only meanwhile.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.join(name)
    }

    pub fn publish(self) -> Result<(), Error> {
        check_free(&self.target)?;
        self.overwrite()
    }

    fn overwrite(self) -> Result<(), Error> {
        let renamed = fs::rename(self.path(), &self.target);
        renamed.map_err(|error| Error::unwritable(&self.target, error))?;
        flush_folder(&self.scratch.join(".."))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // What is left behind is hidden, and never read.
        let _ = fs::remove_dir_all(&self.scratch);
    }
}

/// The file keeps its mode.
pub fn replace(path: &Path, text: &str) -> Result<(), Error> {
    let draft = Draft::beside(path)?;
    write_new(&draft.path(), text, SECRET)?;
    let kept =
        fs::metadata(path).and_then(|old| fs::set_permissions(draft.path(), old.permissions()));
    kept.map_err(|error| Error::unwritable(path, error))?;
    draft.overwrite()
}

/// Its name is not flushed. If the write fails, no file is left.
pub fn write_new(path: &Path, text: &str, mode: u32) -> Result<(), Error> {
    let created = File::options().write(true).create_new(true).mode(mode).open(path);
    let mut file = created.map_err(|error| Error::not_made(path, &error))?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).map_err(|error| {
        let _ = fs::remove_file(path);
        Error::unwritable(path, error)
    })
}

pub fn flush_folder(path: &Path) -> Result<(), Error> {
    // The empty path is the current folder to `join`, but not to `open`.
    let flushed = File::open(path.join(".")).and_then(|folder| folder.sync_all());
    flushed.map_err(|error| Error::unwritable(path, error))
}

pub fn check_free(path: &Path) -> Result<(), Error> {
    path.symlink_metadata().map_or(Ok(()), |_| Err(Error::taken(path)))
}
