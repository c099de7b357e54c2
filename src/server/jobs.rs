//! The disk work that the driver hands out, so that it never waits for a disk itself.

use std::path::PathBuf;

use bytes::Bytes;

use super::{Error, EvidenceRecord};
use crate::protocol::{Checkpoint, Entry, Index, NodeId, Write};
use crate::service::{Capture, Image, Page, Position, TailEnd};
use crate::storage::{Block, RunState, Snapshot};
use crate::wire::LinkId;

/// Each kind has a thread of its own, so that no flush queues behind a reader or a snapshot.
pub enum Job {
    Journal(JournalJob),
    Archive(ArchiveJob),
    Chore(Chore),
}

/// Slow work that needs neither worker.
pub type Chore = Box<dyn FnOnce() -> Result<Done, Error> + Send>;

pub enum JournalJob {
    Flush {
        write: Write,
        applied: Index,
    },
    Mark(Index),
    /// Looks whether the data folder is still in place, and renews its stamp.
    Inspect,
    Load {
        peer: NodeId,
        first: Index,
        last: Index,
        weight: usize,
    },
    Compact(Index),
}

pub enum ArchiveJob {
    Append(Block),
    /// Drops every output: the next block starts after this index.
    RestartAfter(Index),
    Read {
        reader: Reader,
        after: Option<Position>,
        limit: usize,
    },
    /// All outputs up to the checkpoint have been appended.
    StoreSnapshot(Checkpoint, Image),
    /// Drops the snapshots and evidence before this index, and the outputs beyond `retain` that no
    /// stage needs.
    Prune {
        index: Index,
        keep_after: Index,
    },
    ReadChunk {
        peer: NodeId,
        index: Index,
        offset: u64,
        limit: usize,
    },
    StoreChunk {
        offset: u64,
        bytes: Bytes,
        is_last: bool,
    },
    StoreRunState(RunState),
    MeasureSpace,
    StoreEvidence(EvidenceRecord),
    FlushEvidence,
}

/// Whom outputs are read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Tail { link: LinkId, stream: u64 },
    Peer { node: NodeId, after: Position },
}

pub enum Done {
    Nothing,
    /// The job has left its slow part for the chore thread.
    Continue(Chore),
    Flushed {
        chore: Option<Chore>,
        padding: u64,
    },
    Inspected,
    /// The journal does no more jobs.
    FolderGone(PathBuf),
    Loaded {
        peer: NodeId,
        first: Index,
        entries: Vec<Entry>,
    },
    Compacted {
        base: Index,
        chore: Chore,
    },
    Appended {
        bytes: usize,
        free_space: u64,
    },
    Read {
        reader: Reader,
        page: Result<Page, TailEnd>,
    },
    /// The size is None if the disk had no room for it.
    SnapshotStored {
        index: Index,
        size: Option<u64>,
    },
    /// The chunk is None if the snapshot is no longer stored.
    ChunkRead {
        peer: NodeId,
        index: Index,
        offset: u64,
        chunk: Option<(Bytes, u64)>,
    },
    ChunkStored,
    /// None if it did not arrive whole.
    SnapshotReceived(Option<Snapshot>),
    Captured {
        link: LinkId,
        capture: Capture,
        copy: Bytes,
    },
    RunStateStored,
    FreeSpace(u64),
    EvidenceStored,
    EvidenceFlushed,
}
