//! Images of the replicated state, each stored atomically.

use std::path::Path;

use bytes::Bytes;

use super::{
    Disk, Error,
    named::{self, NamedFile, UNFINISHED},
    record,
};
use crate::protocol::{Checkpoint, Index};

const MAGIC: &record::Magic = b"diarchyS";
const SUFFIX: &str = ".snap";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub checkpoint: Checkpoint,
    pub image: Bytes,
}

impl Snapshot {
    /// Verifies the bytes of a whole snapshot file. `origin` names it in errors.
    pub fn decode(file: &Bytes, origin: &Path) -> Result<Self, Error> {
        let (checkpoint, image) = record::unwrap(MAGIC, file, origin)?;
        let image = file.slice_ref(image);
        Ok(Self { checkpoint, image })
    }
}

/// The stored snapshots, each known by the index of its last entry. Clones may work on other
/// threads, as long as no two store the same index at once.
#[derive(Clone)]
pub struct Snapshots<D: Disk> {
    disk: D,
}

impl<D: Disk> Snapshots<D> {
    pub(super) fn new(disk: D) -> Self {
        Self { disk }
    }

    /// Flush the outputs first: those up to the checkpoint will not be made again.
    pub fn store(&self, checkpoint: &Checkpoint, image: &[u8]) -> Result<(), Error> {
        let name = name(checkpoint.last.index);
        record::store(&self.disk, &name, MAGIC, checkpoint, image)
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Index>, Error> {
        Ok(named::numbers(&self.disk, SUFFIX)?.into_iter().map(Index).collect())
    }

    /// Reads one whole, and verifies it.
    pub fn load(&self, index: Index) -> Result<Snapshot, Error> {
        let file = NamedFile::open(&self.disk, &name(index))?;
        let snapshot = Snapshot::decode(&file.read_all()?.into(), file.path())?;
        if snapshot.checkpoint.last.index != index {
            return Err(Error::FileDamaged(file.path().into()));
        }
        Ok(snapshot)
    }

    /// Opens one to be sent in chunks, if it is still stored. It stays readable once removed.
    pub fn send(&self, index: Index) -> Result<Option<OutgoingSnapshot<D>>, Error> {
        let Some(file) = NamedFile::open_if_present(&self.disk, &name(index))? else {
            return Ok(None);
        };
        let size = file.size()?;
        Ok(Some(OutgoingSnapshot { file, size }))
    }

    /// Starts to take in the chunks of a peer's [`OutgoingSnapshot`].
    pub fn receive(&self) -> Result<IncomingSnapshot<D>, Error> {
        let draft = format!("incoming-{:016x}{UNFINISHED}", named::random(&self.disk)?);
        Ok(IncomingSnapshot {
            file: NamedFile::create(&self.disk, &draft)?,
            disk: self.disk.clone(),
            draft,
            received: 0,
        })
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

/// A snapshot on its way in. Dropping it discards what has come.
pub struct IncomingSnapshot<D: Disk> {
    disk: D,
    file: NamedFile<D>,
    draft: String,
    received: u64,
}

impl<D: Disk> IncomingSnapshot<D> {
    /// The offset of the next chunk.
    pub fn received(&self) -> u64 {
        self.received
    }

    pub fn append(&mut self, chunk: &[u8]) -> Result<(), Error> {
        self.file.write(self.received, chunk)?;
        self.received += chunk.len() as u64;
        Ok(())
    }

    /// Stores it if it is whole and intact, and fails with [`Error::FileDamaged`] if not.
    pub fn finish(mut self) -> Result<Snapshot, Error> {
        let snapshot = Snapshot::decode(&self.file.read_all()?.into(), self.file.path())?;
        let name = name(snapshot.checkpoint.last.index);
        self.file.publish(&self.disk, &self.draft, &name)?;
        Ok(snapshot)
    }
}

impl<D: Disk> Drop for IncomingSnapshot<D> {
    fn drop(&mut self) {
        // If this fails, recovery removes the draft.
        let _ = named::remove(&self.disk, &self.draft);
    }
}

fn name(index: Index) -> String {
    named::numbered(index.0, SUFFIX)
}
