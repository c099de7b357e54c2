//! Calls on a [`Disk`] whose errors name the file.

use std::{
    io,
    ops::Range,
    path::{Path, PathBuf},
};

use super::{Disk, DiskFile, Error, disk};

/// Ends the name of a file that is not yet complete. Recovery removes these.
pub const UNFINISHED: &str = ".tmp";

pub struct NamedFile<D: Disk> {
    file: D::File,
    path: PathBuf,
}

impl<D: Disk> NamedFile<D> {
    pub fn create(disk: &D, name: &str) -> Result<Self, Error> {
        Self::new("create", disk.create(name), disk.path(name))
    }

    pub fn open(disk: &D, name: &str) -> Result<Self, Error> {
        Self::new("open", disk.open(name), disk.path(name))
    }

    pub fn open_if_present(disk: &D, name: &str) -> Result<Option<Self>, Error> {
        match disk.open(name) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Self::new("open", file, disk.path(name)).map(Some),
        }
    }

    fn new(action: &'static str, file: io::Result<D::File>, path: PathBuf) -> Result<Self, Error> {
        match file {
            Ok(file) => Ok(Self { file, path }),
            Err(cause) => Err(Error::io(action, path, cause)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> Result<u64, Error> {
        self.named("measure", self.file.size())
    }

    pub fn origin(&self) -> Result<u64, Error> {
        self.named("examine", self.file.origin())
    }

    /// False if `name` is known to be another file now, or none.
    pub fn is_named(&self, disk: &D, name: &str) -> bool {
        self.file.origin().ok().is_none_or(|origin| may_have_origin(disk, name, origin))
    }

    /// Reads `length` bytes, or as many as the file has.
    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>, Error> {
        let length = length.min(self.size()?.saturating_sub(offset));
        let mut bytes = vec![0; length as usize];
        if length > 0 {
            self.named("read", self.file.read_at(offset, &mut bytes))?;
        }
        Ok(bytes)
    }

    pub fn read_all(&self) -> Result<Vec<u8>, Error> {
        self.read(0, u64::MAX)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.named("write", self.file.write_at(offset, bytes))
    }

    pub fn write_direct(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.named("write", self.file.write_direct(offset, bytes))
    }

    pub fn write_zeros(&self, from: u64, to: u64) -> Result<(), Error> {
        let (mut zeros, step) = (Vec::new(), to.saturating_sub(from).clamp(1, 1 << 20));
        let start = disk::align(&mut zeros, step as usize);
        zeros.resize(start + step as usize, 0);
        (from..to).step_by(step as usize).try_for_each(|offset| {
            self.write_direct(offset, &zeros[start..][..step.min(to - offset) as usize])
        })
    }

    pub fn reserve(&self, size: u64) -> Result<(), Error> {
        self.named("reserve room for", self.file.reserve(size))
    }

    pub fn write_out(&self, range: Range<u64>) {
        self.file.write_out(range);
    }

    pub fn truncate(&self, size: u64) -> Result<(), Error> {
        self.named("truncate", self.file.truncate(size))
    }

    pub fn flush(&self) -> Result<(), Error> {
        self.named("flush", self.file.flush())
    }

    /// Renames it durably. It is flushed first, so that `to` never names a partial file.
    pub fn publish(&mut self, disk: &D, from: &str, to: &str) -> Result<(), Error> {
        self.flush()?;
        rename(disk, from, to)?;
        self.path = disk.path(to);
        flush_names(disk)
    }

    fn named<T>(&self, action: &'static str, result: io::Result<T>) -> Result<T, Error> {
        result.map_err(|cause| Error::io(action, self.path.clone(), cause))
    }
}

pub fn list(disk: &impl Disk) -> Result<Vec<String>, Error> {
    disk.list().map_err(|cause| Error::io("list", disk.path(""), cause))
}

pub fn remove(disk: &impl Disk, name: &str) -> Result<(), Error> {
    match disk.remove(name) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", disk.path(name), cause))
        }
        _ => Ok(()),
    }
}

pub fn rename(disk: &impl Disk, from: &str, to: &str) -> Result<(), Error> {
    disk.rename(from, to).map_err(|cause| Error::io("rename", disk.path(from), cause))
}

/// An error such as a lack of file descriptors says nothing of the file.
pub fn may_have_origin(disk: &impl Disk, name: &str, origin: u64) -> bool {
    match disk.open(name).and_then(|file| file.origin()) {
        Ok(found) => found == origin,
        Err(cause) => cause.kind() != io::ErrorKind::NotFound,
    }
}

pub fn flush_names(disk: &impl Disk) -> Result<(), Error> {
    disk.flush_names().map_err(|cause| Error::io("flush", disk.path(""), cause))
}

pub fn random(disk: &impl Disk) -> Result<u64, Error> {
    disk.random().map_err(|cause| Error::io("draw a random number for", disk.path(""), cause))
}

pub fn numbered(number: u64, suffix: &str) -> String {
    format!("{number:020}{suffix}")
}

/// The numbers of the files named by [`numbered`], rising.
pub fn numbers(disk: &impl Disk, suffix: &str) -> Result<Vec<u64>, Error> {
    let number = |name: &String| {
        let number = name.strip_suffix(suffix)?.parse().ok()?;
        (numbered(number, suffix) == *name).then_some(number)
    };
    let mut numbers: Vec<u64> = list(disk)?.iter().filter_map(number).collect();
    numbers.sort_unstable();
    Ok(numbers)
}
