//! The real disk.

use std::{
    fs::{self, File, Metadata, TryLockError},
    io,
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use rustix::fs::{AtFlags, Dir, Mode, OFlags};

use super::{Disk, DiskFile, Error};

/// A folder that no other process can use until the last clone is dropped. Its files are reached
/// through its handle, so none is ever written to another folder that has taken its path.
#[derive(Clone, Debug)]
pub struct Files {
    path: Arc<Path>,
    /// The same, wherever the process has gone since.
    absolute: Arc<Path>,
    folder: Arc<File>,
    /// A file without which the folder is of no use.
    vital: Option<&'static str>,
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
        let absolute =
            std::path::absolute(path).map_err(|cause| Error::io("find", path.into(), cause))?;
        Ok(Self {
            path: path.into(),
            absolute: absolute.into(),
            folder: Arc::new(folder),
            vital: None,
        })
    }

    pub(super) fn needing(self, name: &'static str) -> Self {
        Self { vital: Some(name), ..self }
    }

    /// Closes the folder and its files to other users, as far as this one owns them. The root of a
    /// mounted volume is often another's, and then the files' own modes protect them.
    pub(super) fn make_private(&self) -> io::Result<()> {
        let files = self.list()?.into_iter().filter_map(|name| self.open(&name).ok());
        for file in files.chain([self.folder.try_clone()?]) {
            let found = file.metadata()?;
            if found.mode() & 0o077 != 0 {
                let _ = file.set_permissions(fs::Permissions::from_mode(found.mode() & !0o077));
            }
        }
        Ok(())
    }

    fn open_with(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let (flags, mode) = (flags | OFlags::RDWR | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
        Ok(rustix::fs::openat(&self.folder, name, flags, mode)?.into())
    }
}

impl Disk for Files {
    type File = File;

    fn create(&self, name: &str) -> io::Result<File> {
        self.open_with(name, OFlags::CREATE | OFlags::TRUNC)
    }

    fn open(&self, name: &str) -> io::Result<File> {
        self.open_with(name, OFlags::empty())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let names = Dir::read_from(&self.folder)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.filter(|name| !matches!(name.as_deref(), Ok("." | ".."))).collect()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(rustix::fs::renameat(&self.folder, from, &self.folder, to)?)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.folder, name, AtFlags::empty())?)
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

    fn is_in_place(&self) -> bool {
        use io::ErrorKind::{NotADirectory, NotFound};
        let place = |it: Metadata| (it.dev(), it.ino());
        let look = || -> io::Result<bool> {
            self.vital.map(|name| self.open(name)).transpose()?;
            Ok(place(fs::metadata(&self.absolute)?) == place(self.folder.metadata()?))
        };
        look().unwrap_or_else(|cause| !matches!(cause.kind(), NotFound | NotADirectory))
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

    /// Not the device's number, which a reboot may change. An inode's number alone is soon reused.
    fn origin(&self) -> io::Result<u64> {
        let found = self.metadata()?;
        let born = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(found.ino().rotate_left(32) ^ born.unwrap_or_default().as_nanos() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    /// A file system may refuse the flag, or the alignment.
    #[cfg(target_os = "linux")]
    fn write_direct(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let is_aligned =
            (offset as usize | bytes.len() | bytes.as_ptr().addr()).is_multiple_of(super::PAGE);
        if is_aligned && rustix::fs::fcntl_setfl(self, OFlags::DIRECT).is_ok() {
            let outcome = self.write_all_at(bytes, offset);
            rustix::fs::fcntl_setfl(self, OFlags::empty())?;
            if !outcome.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::InvalidInput) {
                return outcome;
            }
        }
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
