//! Does the jobs on outputs and snapshots.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{ArchiveJob, Done, Error};
use crate::protocol::{Checkpoint, Index, NodeId};
use crate::service::{Image, Page, Position, TailEnd};
use crate::storage::{
    self, ChecksumFiles, Disk, IncomingSnapshot, OutgoingSnapshot, Outputs, Snapshots,
};

/// How much of a snapshot or of the outputs a peer is sent for each request.
pub(super) const CHUNK: usize = 1 << 20;

pub struct ArchiveWorker<D: Disk> {
    disk: D,
    outputs: Outputs<D>,
    snapshots: Snapshots<D>,
    checksums: ChecksumFiles<D>,
    retain: Option<u64>,
    /// Kept open, so that a slow peer can finish one that has since been removed.
    outgoing: BTreeMap<NodeId, (Index, OutgoingSnapshot<D>)>,
    incoming: Option<IncomingSnapshot<D>>,
}

impl<D: Disk> ArchiveWorker<D> {
    pub(super) fn new(
        disk: D,
        outputs: Outputs<D>,
        snapshots: Snapshots<D>,
        checksums: ChecksumFiles<D>,
        retain: Option<u64>,
    ) -> Self {
        let (outgoing, incoming) = (BTreeMap::new(), None);
        Self { disk, outputs, snapshots, checksums, retain, outgoing, incoming }
    }

    /// Any error must stop the node.
    pub fn perform(&mut self, job: ArchiveJob) -> Result<Done, Error> {
        Ok(match job {
            ArchiveJob::Append(block) => {
                self.outputs.append(&block)?;
                Done::Appended { bytes: block.bytes.len(), free_space: self.free_space() }
            }
            ArchiveJob::RestartAfter(index) => {
                self.outputs.restart_after(index)?;
                Done::Nothing
            }
            ArchiveJob::Read { reader, after, limit } => {
                Done::Read { reader, page: self.read(after, limit) }
            }
            ArchiveJob::StoreSnapshot(checkpoint, image) => self.store_snapshot(checkpoint, image),
            ArchiveJob::Prune { index, keep_after } => {
                self.snapshots.remove_before(index)?;
                self.checksums.remove_through(index)?;
                if let Some(bytes) = self.retain {
                    self.outputs.retain(bytes, keep_after)?;
                }
                Done::FreeSpace(self.free_space())
            }
            ArchiveJob::ReadChunk { peer, index, offset, limit } => Done::ChunkRead {
                peer,
                index,
                offset,
                chunk: self.read_chunk(peer, index, offset, limit)?,
            },
            ArchiveJob::StoreChunk { offset, bytes, is_last } => {
                self.store_chunk(offset, &bytes, is_last)?
            }
            ArchiveJob::StoreRunState(state) => {
                let disk = self.disk.clone();
                Done::Continue(Box::new(move || match state.store(&disk) {
                    Err(error) if !error.is_disk_full() => Err(error.into()),
                    _ => Ok(Done::RunStateStored),
                }))
            }
            ArchiveJob::MeasureSpace => Done::FreeSpace(self.free_space()),
            ArchiveJob::StoreEvidence(record) => {
                record.append_to(&mut self.checksums)?;
                Done::EvidenceStored
            }
            ArchiveJob::FlushEvidence => {
                let flush = self.checksums.flush_later();
                Done::Continue(Box::new(move || match flush() {
                    Err(error) if !error.is_disk_full() => Err(error.into()),
                    _ => Ok(Done::EvidenceFlushed),
                }))
            }
        })
    }

    /// A file system that cannot tell is not taken to be full.
    pub(super) fn free_space(&self) -> u64 {
        self.disk.free_space().unwrap_or(u64::MAX)
    }

    /// An error here concerns only the reader, who can ask another node.
    fn read(&self, after: Option<Position>, limit: usize) -> Result<Page, TailEnd> {
        let after = after.unwrap_or(Position::end_of(self.outputs.oldest()));
        let blocks = self.outputs.read(after.whole_through(), limit).map_err(|error| {
            if let storage::Error::Gone { oldest } = error {
                return TailEnd::Gone { through: oldest };
            }
            if !self.disk.is_in_place() {
                return TailEnd::Gone { through: self.outputs.oldest_open() };
            }
            tracing::error!(%error, "cannot read stored outputs; replace this node's data folder");
            TailEnd::Unreadable(error.to_string())
        })?;
        let as_page = |block: storage::Block| Page {
            records: block.bytes,
            reached: Position::end_of(block.through),
        };
        let pages: Vec<_> = blocks.into_iter().map(as_page).collect();
        let page = Page::join(&pages).unwrap_or(Page { records: Bytes::new(), reached: after });
        Ok(page.after(after).up_to(limit))
    }

    /// The outputs go first, since nothing will make them again once the journal is compacted.
    fn store_snapshot(&mut self, checkpoint: Checkpoint, image: Image) -> Done {
        let (flush, snapshots) = (self.outputs.flush_later(), self.snapshots.clone());
        Done::Continue(Box::new(move || {
            let image = image.encode().map_err(Error::Application)?;
            let size = match flush.run().and_then(|()| snapshots.store(&checkpoint, &image)) {
                Ok(()) => Some(image.len() as u64),
                Err(error) if error.is_disk_full() => None,
                Err(error) => return Err(error.into()),
            };
            Ok(Done::SnapshotStored { index: checkpoint.last.index, size })
        }))
    }

    fn read_chunk(
        &mut self,
        peer: NodeId,
        index: Index,
        offset: u64,
        limit: usize,
    ) -> Result<Option<(Bytes, u64)>, Error> {
        let open = self.outgoing.remove(&peer).filter(|&(open, _)| open == index);
        let snapshot = match open {
            Some((_, snapshot)) => Some(snapshot),
            None => self.snapshots.send(index)?,
        };
        let Some(snapshot) = snapshot else { return Ok(None) };
        let (bytes, size) = (snapshot.read(offset, limit)?, snapshot.size());
        if offset.saturating_add(bytes.len() as u64) < size {
            self.outgoing.insert(peer, (index, snapshot));
        }
        Ok(Some((bytes, size)))
    }

    fn store_chunk(&mut self, offset: u64, bytes: &[u8], is_last: bool) -> Result<Done, Error> {
        let mut incoming = match self.incoming.take() {
            Some(incoming) if offset > 0 => incoming,
            _ => self.snapshots.receive()?,
        };
        incoming.append(bytes)?;
        if !is_last {
            self.incoming = Some(incoming);
            return Ok(Done::ChunkStored);
        }
        let flush = self.outputs.flush_later();
        Ok(Done::Continue(Box::new(move || match flush.run().and_then(|()| incoming.finish()) {
            Ok(snapshot) => Ok(Done::SnapshotReceived(Some(snapshot))),
            Err(storage::Error::FileDamaged(_)) => Ok(Done::SnapshotReceived(None)),
            Err(error) => Err(error.into()),
        })))
    }
}
