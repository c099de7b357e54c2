//! The real disk.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Disk, DiskFile, Error};

/// A folder that no other process can use until the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Files {
    path: Arc<Path>,
    folder: Arc<File>,
}

impl Files {
    /// The kernel holds the lock, so none outlives a killed process.
    pub fn lock(path: &Path) -> Result<Self, Error> {
        let folder = File::open(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::FolderMissing(path.into()),
            _ => Error::io("open", path.into(), cause),
        })?;
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::FolderInUse(path.into()),
            TryLockError::Error(cause) => Error::io("lock", path.into(), cause),
        })?;
        Ok(Self { path: path.into(), folder: Arc::new(folder) })
    }
}

impl Disk for Files {
    type File = File;

    fn create(&self, name: &str) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(true);
        options.open(self.path(name))
    }

    fn open(&self, name: &str) -> io::Result<File> {
        File::options().read(true).write(true).open(self.path(name))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn flush_names(&self) -> io::Result<()> {
        self.folder.sync_all()
    }

    fn free_space(&self) -> io::Result<u64> {
        let volume = rustix::fs::fstatvfs(&*self.folder)?;
        Ok(volume.f_bavail.saturating_mul(volume.f_frsize))
    }

    fn random(&self) -> io::Result<u64> {
        getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
    }

    fn path(&self, name: &str) -> PathBuf {
        match name {
            "" => self.path.to_path_buf(),
            name => self.path.join(name),
        }
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn reserve(&self, size: u64) -> io::Result<()> {
        Ok(rustix::fs::fallocate(self, rustix::fs::FallocateFlags::empty(), 0, size)?)
    }

    /// Linux starts writing the dirty pages of a range that is said not to be needed, and keeps them.
    #[cfg(target_os = "linux")]
    fn write_out(&self, range: std::ops::Range<u64>) {
        if let length @ Some(_) = std::num::NonZero::new(range.end - range.start) {
            let _ = rustix::fs::fadvise(self, range.start, length, rustix::fs::Advice::DontNeed);
        }
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn flush(&self) -> io::Result<()> {
        self.sync_data()
    }
}
