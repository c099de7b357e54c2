//! Images of the replicated state, each stored atomically, and never held in memory whole.

use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;

use super::named::{self, NamedFile};
use super::{Disk, Draft, Error, record};
use crate::protocol::{Checkpoint, Index};

const MAGIC: &record::Magic = b"diarchyS";
const SUFFIX: &str = ".snap";

/// It holds the largest checkpoint.
const STEP: u64 = 1 << 20;

/// One that has been verified. Reading it gives its image.
pub struct Snapshot<D: Disk> {
    pub checkpoint: Checkpoint,
    file: NamedFile<D>,
    unread: Range<u64>,
}

impl<D: Disk> Snapshot<D> {
    /// The bytes of the image that are yet to be read.
    pub fn remaining(&self) -> u64 {
        self.unread.end - self.unread.start
    }
}

impl<D: Disk> Read for Snapshot<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.remaining().min(buffer.len() as u64);
        let bytes = self.file.read(self.unread.start, length).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.unread.start += bytes.len() as u64;
        Ok(bytes.len())
    }
}

/// The stored snapshots, each known by the index of its last entry. Clones may work on other threads.
#[derive(Clone)]
pub struct Snapshots<D: Disk> {
    disk: D,
}

impl<D: Disk> Snapshots<D> {
    pub(super) fn new(disk: D) -> Self {
        Self { disk }
    }

    /// Append the image to it, and give it to [`Self::finish`].
    pub fn begin(&self, checkpoint: &Checkpoint) -> Draft<D> {
        record::begin(&self.disk, MAGIC, checkpoint)
    }

    /// Flush the outputs first: those up to `index` will not be made again.
    pub fn finish(&self, draft: Draft<D>, index: Index) -> Result<(), Error> {
        record::finish(draft, &name(index))
    }

    pub fn store(&self, checkpoint: &Checkpoint, image: &[u8]) -> Result<(), Error> {
        let mut draft = self.begin(checkpoint);
        draft.append(image);
        self.finish(draft, checkpoint.last.index)
    }

    /// Stores the chunks of a peer's [`OutgoingSnapshot`] if they are whole and intact, and fails
    /// with [`Error::FileDamaged`] if not.
    pub fn accept(&self, mut draft: Draft<D>) -> Result<Snapshot<D>, Error> {
        let (checkpoint, unread) = verify(draft.file()?)?;
        let name = name(checkpoint.last.index);
        draft.publish(&name)?;
        Ok(Snapshot { checkpoint, file: NamedFile::open(&self.disk, &name)?, unread })
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Index>, Error> {
        Ok(named::numbers(&self.disk, SUFFIX)?.into_iter().map(Index).collect())
    }

    pub fn load(&self, index: Index) -> Result<Snapshot<D>, Error> {
        let file = NamedFile::open(&self.disk, &name(index))?;
        let (checkpoint, unread) = verify(&file)?;
        if checkpoint.last.index != index {
            return Err(Error::FileDamaged(file.path().into()));
        }
        Ok(Snapshot { checkpoint, file, unread })
    }

    /// Opens one to be sent in chunks, if it is still stored. It stays readable once removed.
    pub fn send(&self, index: Index) -> Result<Option<OutgoingSnapshot<D>>, Error> {
        let Some(file) = NamedFile::open_if_present(&self.disk, &name(index))? else {
            return Ok(None);
        };
        let size = file.size()?;
        Ok(Some(OutgoingSnapshot { file, size }))
    }

    /// Removes those before `index`. Recovery needs one whose last entry the journal holds, so a
    /// fetched snapshot replaces the older ones only once its `restart_after` is flushed.
    pub fn remove_before(&self, index: Index) -> Result<(), Error> {
        let mut older = self.list()?.into_iter().filter(|&older| older < index);
        older.try_for_each(|older| self.remove(older))
    }

    pub(super) fn remove(&self, index: Index) -> Result<(), Error> {
        named::remove(&self.disk, &name(index))
    }
}

/// Gives the checkpoint, and where the image lies.
fn verify<D: Disk>(file: &NamedFile<D>) -> Result<(Checkpoint, Range<u64>), Error> {
    let end = file.size()?.saturating_sub(4);
    let mut checksum = 0;
    for offset in (0..end).step_by(STEP as usize) {
        checksum = crc32c::crc32c_append(checksum, &file.read(offset, STEP.min(end - offset))?);
    }
    if file.read(end, 4)? != checksum.to_le_bytes() {
        return Err(Error::FileDamaged(file.path().into()));
    }
    let head = file.read(0, STEP.min(end))?;
    let (checkpoint, rest) = record::unwrap_verified(MAGIC, &head, file.path())?;
    Ok((checkpoint, (head.len() - rest.len()) as u64..end))
}

/// The bytes of a snapshot file, which the receiver verifies.
pub struct OutgoingSnapshot<D: Disk> {
    file: NamedFile<D>,
    size: u64,
}

impl<D: Disk> OutgoingSnapshot<D> {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Short only at the end, and empty beyond it.
    pub fn read(&self, offset: u64, max_bytes: usize) -> Result<Bytes, Error> {
        Ok(self.file.read(offset, max_bytes as u64)?.into())
    }
}

fn name(index: Index) -> String {
    named::numbered(index.0, SUFFIX)
}
