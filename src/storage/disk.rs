//! What storage asks of a file system.

use std::{io, ops::Range, path::PathBuf};

/// The alignment that a direct write needs.
pub const PAGE: usize = 4096;

/// Empties `buffer`, and fills it up to a page boundary after which `length` bytes fit.
pub(super) fn align(buffer: &mut Vec<u8>, length: usize) -> usize {
    buffer.clear();
    buffer.reserve(PAGE + length);
    buffer.resize(buffer.as_ptr().addr().wrapping_neg() % PAGE, 0);
    buffer.len()
}

/// One flat folder. Clones share it.
///
/// After a crash, each change of names since [`Self::flush_names`] may or may not have happened.
pub trait Disk: Clone + Send + 'static {
    type File: DiskFile;

    /// Makes an empty file, in place of any of that name.
    fn create(&self, name: &str) -> io::Result<Self::File>;
    fn open(&self, name: &str) -> io::Result<Self::File>;
    /// The names of all files, in any order.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Atomically replaces any file named `to`.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// A file that is open stays readable.
    fn remove(&self, name: &str) -> io::Result<()>;
    fn flush_names(&self) -> io::Result<()>;
    /// How many more bytes can be stored.
    fn free_space(&self) -> io::Result<u64>;
    /// A number that no client can guess.
    fn random(&self) -> io::Result<u64>;
    /// False once the folder is known to be no longer where it was opened.
    fn is_in_place(&self) -> bool {
        true
    }
    /// How errors name a file; the folder itself if `name` is empty.
    fn path(&self, name: &str) -> PathBuf;
}

/// After a crash, each sector written since [`Self::flush`] holds either its old or its new bytes.
pub trait DiskFile: Send + 'static {
    fn size(&self) -> io::Result<u64>;
    /// A number that outlasts a renaming, a reboot and a remount, and that no copy of the file has.
    fn origin(&self) -> io::Result<u64>;
    /// Fills all of `buffer`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Like [`Self::write_at`], for bytes that will be flushed at once and seldom read. Whole pages
    /// from a [`PAGE`] boundary in memory may bypass the kernel's cache.
    fn write_direct(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_at(offset, bytes)
    }
    /// Grows the file to `size` with zeros that take their room but are not written, if it can.
    fn reserve(&self, _size: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// A hint to start writing these bytes out now. It promises nothing.
    fn write_out(&self, _range: Range<u64>) {}
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn flush(&self) -> io::Result<()>;
}
