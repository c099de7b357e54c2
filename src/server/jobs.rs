//! The work that the driver hands out, so that it never waits for a disk or an application.

use std::ops::Range;
use std::path::PathBuf;

use bytes::Bytes;

use super::Error;
use super::disk::{ArchiveWorker, JournalWorker};
use super::peers::Piece;
use super::state::{Applied, Batch, EvidenceRecord, Outline, Runner};
use crate::protocol::{Entry, Index, NodeId, Write};
use crate::service::{Capture, Found, Page, Position, Selection, TailEnd};
use crate::storage::{Block, Disk, RunState};
use crate::wire::LinkId;

/// Each kind has a thread of its own, so that no flush queues behind a reader or a snapshot.
pub enum Job {
    Journal(JournalJob),
    Archive(ArchiveJob),
    Background(BackgroundJob),
    App(AppJob),
}

/// Slow work that needs no worker's state.
pub type BackgroundJob = Box<dyn FnOnce() -> Result<Done, Error> + Send>;

/// Gives the bytes of a backup's copy from an offset on. Dropping it deletes the copy.
pub type CopyReader = Box<dyn FnMut(u64) -> Result<Bytes, Error> + Send>;

pub enum JournalJob {
    Flush {
        write: Write,
        applied: Index,
    },
    Mark(Index),
    /// Looks whether the data folder is still in place, and renews its stamp.
    Inspect,
    /// Reads entries for a peer or, if there is none, for the application.
    Load {
        peer: Option<NodeId>,
        first: Index,
        last: Index,
        weight: usize,
    },
    Compact(Index),
}

pub enum ArchiveJob {
    Append(Vec<Block>),
    /// Drops every output: the next block starts after this index.
    RestartAfter(Index),
    ReadForTail {
        link: LinkId,
        stream: u64,
        after: Option<Position>,
        limit: usize,
        selection: Selection,
    },
    ReadForPeer {
        peer: NodeId,
        piece: Piece,
        limit: usize,
    },
    /// Flushes the outputs, and then runs the job that stores the snapshot at this index.
    StoreSnapshot(Index, BackgroundJob),
    /// Drops the snapshots and evidence before this index, and the outputs beyond `retain` that no
    /// stage needs.
    Prune {
        index: Index,
        keep_after: Index,
    },
    StoreChunk {
        offset: u64,
        bytes: Bytes,
        is_last: bool,
    },
    /// Checks some more of the stored outputs, from the oldest if it `begins`.
    Scrub {
        begins: bool,
    },
    /// The next of the outputs that a scrub found to be lost.
    Rebuild(Block),
    StoreRunState(RunState),
    MeasureSpace,
    StoreEvidence(EvidenceRecord),
    FlushEvidence,
}

/// Only one is outstanding at a time.
pub enum AppJob {
    /// Goes back or ahead to the stored snapshot at this index; at 0, to the initial state.
    Restore(Index),
    Apply(Batch),
    Snapshot,
    Query(Vec<Bytes>),
    /// Copies the state for a backup, as it would be after the entries `ahead`.
    Capture {
        link: LinkId,
        ahead: Vec<Entry>,
        in_memory: bool,
    },
}

pub enum Done {
    Nothing,
    /// The job has left its slow part for the background thread.
    Continue(BackgroundJob),
    Disk(DiskDone),
    State(StateDone),
    /// Answers to the first of the job's queries, as of the entry `index`.
    Queried {
        index: Index,
        found: Vec<Found>,
        /// The last of them has cost the application its process.
        is_lost: bool,
    },
    TailRead {
        link: LinkId,
        stream: u64,
        page: Result<Page, TailEnd>,
    },
    OutputsRead {
        peer: NodeId,
        after: Position,
        page: Result<Page, TailEnd>,
    },
    /// With the whole snapshot's size; None if it is no longer stored.
    ChunkRead {
        peer: NodeId,
        index: Index,
        offset: u64,
        chunk: Option<(Bytes, u64)>,
    },
    ChunkStored,
    /// None if it did not arrive whole.
    SnapshotReceived(Option<Box<Outline>>),
    /// The outputs that are still to be rebuilt.
    Rebuilt(Option<Range<Index>>),
    Captured {
        link: LinkId,
        copy: Result<(Capture, CopyReader), String>,
    },
    Copied {
        link: LinkId,
        reader: CopyReader,
        part: Result<Bytes, Error>,
    },
}

pub enum DiskDone {
    Flushed {
        next: Option<BackgroundJob>,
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
        removal: BackgroundJob,
    },
    Appended {
        bytes: usize,
        free_space: u64,
    },
    FreeSpace(u64),
    Scrubbed {
        lost: Option<Range<Index>>,
        has_ended: bool,
    },
    RunStateStored,
}

pub enum StateDone {
    Loaded {
        first: Index,
        entries: Vec<Entry>,
    },
    Restored,
    /// Later snapshots have taken the place of the one to restore.
    Superseded,
    Applied(Box<Applied>),
    /// The application is free again, and the job stores what it gave.
    Snapshotted(Index, BackgroundJob),
    Captured(BackgroundJob),
    /// The application has failed on something other than a message.
    Failed(String),
    /// The size of its image, or why it was not stored.
    SnapshotStored {
        index: Index,
        size: Result<u64, String>,
    },
    EvidenceStored,
    EvidenceFlushed,
}

impl Job {
    pub const THREADS: [&str; 4] = ["journal", "archive", "background", "application"];

    /// Its place in [`Self::THREADS`].
    pub fn thread(&self) -> usize {
        match self {
            Self::Journal(_) => 0,
            Self::Archive(_) => 1,
            Self::Background(_) => 2,
            Self::App(_) => 3,
        }
    }
}

impl From<JournalJob> for Job {
    fn from(job: JournalJob) -> Self {
        Self::Journal(job)
    }
}

impl From<ArchiveJob> for Job {
    fn from(job: ArchiveJob) -> Self {
        Self::Archive(job)
    }
}

/// They do the jobs that the driver submits to its environment.
pub struct Workers<D: Disk> {
    pub(super) journal: JournalWorker<D>,
    pub(super) archive: ArchiveWorker<D>,
    pub(super) runner: Runner<D>,
}

impl<D: Disk> Workers<D> {
    /// For a caller with no threads. A batch ends early once `should_yield` says so.
    pub fn perform(&mut self, job: Job, should_yield: impl FnMut() -> bool) -> Result<Done, Error> {
        match job {
            Job::Journal(job) => self.journal.perform(job),
            Job::Archive(job) => self.archive.perform(job),
            Job::Background(job) => job(),
            Job::App(job) => self.runner.perform(job, should_yield),
        }
    }
}
