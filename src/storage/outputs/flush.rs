//! Making outputs durable, and recording how far they are.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicU64, Ordering},
};

use serde::{Deserialize, Serialize};

use super::extent::{self, Extent};
use crate::{
    protocol::Index,
    storage::{
        Disk, Error,
        named::{self, NamedFile},
        record,
    },
};

pub const NAME: &str = "outputs";
const MAGIC: &record::Magic = b"diarchyO";

/// How far the outputs are flushed. Opening drops all that lies outside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Watermark {
    /// Segments before this belong to what `restart_after` dropped.
    pub floor: Index,
    pub newest: Extent,
}

impl Watermark {
    pub fn load(disk: &impl Disk) -> Result<Option<Self>, Error> {
        record::load(disk, NAME, MAGIC)
    }
}

/// Shared between the store and its flushes.
#[derive(Default)]
pub struct Progress {
    /// The segment that the stored watermark lies in. It can be read while a flush runs.
    segment: AtomicU64,
    turn: Mutex<Turn>,
}

#[derive(Default)]
pub struct Turn {
    /// The number of the last flush that ran.
    done: u64,
    failed: bool,
}

impl Progress {
    pub fn segment(&self) -> Index {
        Index(self.segment.load(Ordering::Acquire))
    }

    pub fn starting_in(segment: Index) -> Self {
        Self { segment: segment.0.into(), turn: Mutex::default() }
    }

    fn turn(&self) -> MutexGuard<'_, Turn> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The job of flushing the outputs as they were when it was made, for any thread to run.
pub struct OutputsFlush<D: Disk> {
    pub(super) disk: D,
    pub(super) number: u64,
    pub(super) segments: Vec<Index>,
    pub(super) watermark: Watermark,
    pub(super) progress: Arc<Progress>,
}

impl<D: Disk> OutputsFlush<D> {
    /// Does nothing if a later flush has run. Once the disk has failed to flush a segment, every
    /// later job fails too; one that found the disk full can be tried again.
    pub fn run(self) -> Result<(), Error> {
        let mut turn = self.progress.turn();
        if turn.failed {
            return Err(Error::Failed(self.disk.path(NAME)));
        }
        if turn.done > self.number {
            return Ok(());
        }
        for &segment in &self.segments {
            // `retain` may have removed those that an earlier flush covered.
            if segment >= self.progress.segment().min(self.watermark.newest.after) {
                let file = NamedFile::open(&self.disk, &extent::name(segment))?;
                file.flush().inspect_err(|_| turn.failed = true)?;
            }
        }
        named::flush_names(&self.disk)?;
        record::store(&self.disk, NAME, MAGIC, &self.watermark)?;
        self.progress.segment.store(self.watermark.newest.after.0, Ordering::Release);
        turn.done = self.number;
        Ok(())
    }
}
