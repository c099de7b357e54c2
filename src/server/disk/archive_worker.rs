//! Does the jobs on outputs and snapshots.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;

use super::output_reader::OutputReader;
use crate::protocol::{Index, NodeId};
use crate::server::peers::Piece;
use crate::server::state::Outline;
use crate::server::{ArchiveJob, BackgroundJob, DiskDone, Done, Error, StateDone};
use crate::service::{Page, Position, TailEnd};
use crate::storage::{
    self, Block, ChecksumFiles, Disk, Draft, OutgoingSnapshot, Outputs, Rebuild, Snapshots,
};

/// How many bytes of outputs one step of a scrub reads.
const SCRUB_STEP: usize = 1 << 20;

pub struct ArchiveWorker<D: Disk> {
    disk: D,
    outputs: Outputs<D>,
    reader: OutputReader,
    snapshots: Snapshots<D>,
    checksums: ChecksumFiles<D>,
    retain: Option<u64>,
    /// Kept open, so that a slow peer can finish one that has since been removed.
    outgoing: BTreeMap<NodeId, (Index, OutgoingSnapshot<D>)>,
    incoming: Option<Draft<D>>,
    /// The entries that this pass of the scrub has yet to read, and where a reader met damage.
    unscrubbed: Range<Index>,
    suspect: Option<Index>,
    rebuild: Option<Rebuild<D>>,
}

impl<D: Disk> ArchiveWorker<D> {
    pub fn new(
        disk: D,
        outputs: Outputs<D>,
        snapshots: Snapshots<D>,
        checksums: ChecksumFiles<D>,
        retain: Option<u64>,
    ) -> Self {
        let (reader, outgoing, incoming, unscrubbed, suspect, rebuild) = Default::default();
        Self {
            disk,
            outputs,
            reader,
            snapshots,
            checksums,
            retain,
            outgoing,
            incoming,
            unscrubbed,
            suspect,
            rebuild,
        }
    }

    /// Any error must stop the node.
    pub fn perform(&mut self, job: ArchiveJob) -> Result<Done, Error> {
        Ok(match job {
            ArchiveJob::Append(blocks) => {
                self.outputs.append_all(&blocks)?;
                Done::Disk(DiskDone::Appended {
                    bytes: blocks.iter().map(|block| block.bytes.len()).sum(),
                    free_space: self.free_space(),
                })
            }
            ArchiveJob::RestartAfter(index) => {
                self.outputs.restart_after(index)?;
                Done::Nothing
            }
            ArchiveJob::ReadForTail { link, stream, after, limit, selection } => {
                let after = after.unwrap_or(Position::end_of(self.outputs.oldest()));
                let page = self.read(after, limit).map(|page| page.select(&selection));
                Done::TailRead { link, stream, page }
            }
            ArchiveJob::ReadForPeer { peer, piece: Piece::Outputs(after), limit } => {
                Done::OutputsRead { peer, after, page: self.read(after, limit) }
            }
            ArchiveJob::ReadForPeer { peer, piece: Piece::Chunk { index, offset }, limit } => {
                let chunk = self.read_chunk(peer, index, offset, limit)?;
                Done::ChunkRead { peer, index, offset, chunk }
            }
            ArchiveJob::StoreSnapshot(index, store) => {
                let size = Err("its disk has no room for the outputs".into());
                self.after_flush(store, Done::State(StateDone::SnapshotStored { index, size }))
            }
            ArchiveJob::Prune { index, keep_after } => {
                self.checksums.remove_through(index)?;
                if let Some(bytes) = self.retain {
                    self.outputs.retain(bytes, keep_after)?;
                }
                let (snapshots, disk) = (self.snapshots.clone(), self.disk.clone());
                Done::Continue(Box::new(move || {
                    snapshots.remove_before(index)?;
                    Ok(Done::Disk(DiskDone::FreeSpace(free_space(&disk))))
                }))
            }
            ArchiveJob::StoreChunk { offset, bytes, is_last } => {
                self.store_chunk(offset, &bytes, is_last)
            }
            ArchiveJob::Scrub { begins } => {
                self.scrub(begins)?;
                let has_ended = self.unscrubbed.is_empty();
                Done::Disk(DiskDone::Scrubbed { lost: self.lost(), has_ended })
            }
            ArchiveJob::Rebuild(block) => {
                self.rebuild(&block)?;
                Done::Rebuilt(self.lost())
            }
            ArchiveJob::StoreRunState(state) => {
                let disk = self.disk.clone();
                unless_full(move || state.store(&disk), Done::Disk(DiskDone::RunStateStored))
            }
            ArchiveJob::MeasureSpace => Done::Disk(DiskDone::FreeSpace(self.free_space())),
            ArchiveJob::StoreEvidence(record) => {
                record.append_to(&mut self.checksums)?;
                Done::State(StateDone::EvidenceStored)
            }
            ArchiveJob::FlushEvidence => {
                unless_full(self.checksums.flush_later(), Done::State(StateDone::EvidenceFlushed))
            }
        })
    }

    pub fn free_space(&self) -> u64 {
        free_space(&self.disk)
    }

    /// An error here concerns only the reader, who can ask another node.
    fn read(&mut self, after: Position, limit: usize) -> Result<Page, TailEnd> {
        self.reader.read(&self.outputs, after, limit).map_err(|error| match error {
            storage::Error::Gone { oldest } => TailEnd::Gone { through: oldest },
            _ if !self.disk.is_in_place() => TailEnd::Gone { through: self.outputs.oldest_open() },
            error => {
                self.suspect = Some(after.whole_through());
                TailEnd::Unreadable(error.to_string())
            }
        })
    }

    fn scrub(&mut self, begins: bool) -> Result<(), Error> {
        if begins {
            self.unscrubbed = Index::ZERO..self.outputs.through();
        }
        if self.rebuild.is_some() {
            // An empty block finds out whether `retain` has made it needless.
            return self.rebuild(&Block {
                after: Index::MAX,
                through: Index::MAX,
                bytes: Bytes::new(),
            });
        }
        self.unscrubbed.start = self.unscrubbed.start.max(self.outputs.oldest());
        let next = Some(self.unscrubbed.start).filter(|_| !self.unscrubbed.is_empty());
        let Some(after) = self.suspect.take().or(next) else { return Ok(()) };
        match self.outputs.read(after, SCRUB_STEP) {
            Ok(blocks) if Some(after) == next => {
                self.unscrubbed.start = blocks.last().map_or(Index::MAX, |block| block.through);
            }
            Ok(_) | Err(storage::Error::Gone { .. }) => {}
            Err(error) => {
                tracing::error!(%error, "stored outputs are lost; copying them from a peer");
                self.rebuild = tolerate_full(self.outputs.begin_rebuild(after).map(Some))?;
            }
        }
        Ok(())
    }

    fn rebuild(&mut self, block: &Block) -> Result<(), Error> {
        let Some(rebuild) = self.rebuild.take() else { return Ok(()) };
        self.rebuild = tolerate_full(self.outputs.rebuild(rebuild, block))?;
        Ok(())
    }

    fn lost(&self) -> Option<Range<Index>> {
        self.rebuild.as_ref().map(Rebuild::missing).filter(|missing| !missing.is_empty())
    }

    /// The outputs go before a snapshot, since nothing makes them again once the journal is compacted.
    fn after_flush(&mut self, store: BackgroundJob, if_full: Done) -> Done {
        let flush = self.outputs.flush_later();
        Done::Continue(Box::new(move || match flush.run() {
            Ok(()) => store(),
            Err(error) if error.is_disk_full() => Ok(if_full),
            Err(error) => Err(error.into()),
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

    fn store_chunk(&mut self, offset: u64, bytes: &[u8], is_last: bool) -> Done {
        let begun = self.incoming.take().filter(|_| offset > 0);
        let mut draft = begun.unwrap_or_else(|| Draft::new(self.disk.clone()));
        draft.append(bytes);
        if !is_last {
            self.incoming = Some(draft);
            return Done::ChunkStored;
        }
        let snapshots = self.snapshots.clone();
        let accept = move || match snapshots.accept(draft) {
            Err(storage::Error::FileDamaged(_)) => Ok(Done::SnapshotReceived(None)),
            accepted => {
                let outline = tolerate_full(accepted.map(Some))?.map(Outline::read).transpose()?;
                Ok(Done::SnapshotReceived(outline.map(Box::new)))
            }
        };
        self.after_flush(Box::new(accept), Done::SnapshotReceived(None))
    }
}

/// A file system that cannot tell is not taken to be full.
fn free_space(disk: &impl Disk) -> u64 {
    disk.free_space().unwrap_or(u64::MAX)
}

/// For work that a node can do without, or try again.
fn tolerate_full<T: Default>(outcome: Result<T, storage::Error>) -> Result<T, Error> {
    match outcome {
        Err(error) if error.is_disk_full() => Ok(T::default()),
        outcome => Ok(outcome?),
    }
}

fn unless_full(
    work: impl FnOnce() -> Result<(), storage::Error> + Send + 'static,
    done: Done,
) -> Done {
    Done::Continue(Box::new(move || tolerate_full(work()).map(|()| done)))
}
