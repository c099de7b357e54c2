//! A large file on its way to the disk.

use std::io::{self, Write};

use bytes::Bytes;

use super::named::{self, NamedFile, UNFINISHED};
use super::{Disk, Error};

const BUFFER: usize = 1 << 20;

/// More than this left unflushed would hold up the journal's flushes, and so every commit.
const FLUSH_EVERY: u64 = 8 << 20;

/// A small one touches no disk until it is published. Dropping it discards it.
///
/// As a [`Write`] it never fails, so that an application is not blamed for a full disk. The next
/// call of any other method gives the error.
pub struct Draft<D: Disk> {
    disk: D,
    file: Option<(String, NamedFile<D>)>,
    written: u64,
    buffer: Vec<u8>,
    buffer_limit: usize,
    checksum: u32,
    error: Option<Error>,
}

impl<D: Disk> Draft<D> {
    pub fn new(disk: D) -> Self {
        let (file, buffer, error) = Default::default();
        Self { disk, file, written: 0, buffer, buffer_limit: BUFFER, checksum: 0, error }
    }

    /// For a disk that is full or gone.
    #[must_use]
    pub fn in_memory(mut self) -> Self {
        self.buffer_limit = usize::MAX;
        self
    }

    pub fn size(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.checksum = crc32c::crc32c_append(self.checksum, bytes);
        for part in bytes.chunks(BUFFER) {
            self.buffer.extend_from_slice(part);
            if self.buffer.len() >= self.buffer_limit {
                self.error = self.check().and_then(|()| self.spill()).err();
                self.buffer.clear();
            }
        }
    }

    pub fn check(&mut self) -> Result<(), Error> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// At most `length` bytes, and none only at the end.
    pub fn read(&self, offset: u64, length: usize) -> Result<Bytes, Error> {
        match &self.file {
            Some((_, file)) if offset < self.written => {
                Ok(file.read(offset, length as u64)?.into())
            }
            _ => {
                let rest = self.buffer.get((offset - self.written) as usize..).unwrap_or_default();
                Ok(Bytes::copy_from_slice(&rest[..length.min(rest.len())]))
            }
        }
    }

    /// Of all that was appended.
    pub(super) fn checksum(&self) -> u32 {
        self.checksum
    }

    /// The file, with all that was appended.
    pub(super) fn file(&mut self) -> Result<&NamedFile<D>, Error> {
        self.check().and_then(|()| self.spill())?;
        Ok(&self.file.as_ref().expect("a spill makes it").1)
    }

    /// Replaces the file `name`, atomically and durably.
    pub(super) fn publish(mut self, name: &str) -> Result<(), Error> {
        self.file()?;
        let (draft, file) = self.file.as_mut().expect("a spill makes it");
        file.publish(&self.disk, draft, name)
    }

    fn spill(&mut self) -> Result<(), Error> {
        let (_, file) = match &mut self.file {
            Some(file) => file,
            None => {
                let name = format!("draft-{:016x}{UNFINISHED}", named::random(&self.disk)?);
                let file = NamedFile::create(&self.disk, &name)?;
                self.file.insert((name, file))
            }
        };
        let (start, end) = (self.written, self.written + self.buffer.len() as u64);
        if start < end {
            file.write(start, &self.buffer)?;
            file.write_out(start..end);
        }
        self.written = end;
        self.buffer.clear();
        if start / FLUSH_EVERY < end / FLUSH_EVERY { file.flush() } else { Ok(()) }
    }
}

impl<D: Disk> Write for Draft<D> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<D: Disk> Drop for Draft<D> {
    fn drop(&mut self) {
        // If this fails, recovery removes the file.
        self.file.iter().for_each(|(name, _)| drop(named::remove(&self.disk, name)));
    }
}
