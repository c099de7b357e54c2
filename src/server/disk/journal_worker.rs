//! Does the journal's jobs.

use crate::protocol::{Entry, Index};
use crate::server::{BackgroundJob, DiskDone, Done, Error, JournalJob, StateDone};
use crate::storage::{Disk, Journal, Spare};

pub struct JournalWorker<D: Disk> {
    journal: Journal<D>,
    is_gone: bool,
}

impl<D: Disk> JournalWorker<D> {
    pub fn new(journal: Journal<D>) -> Self {
        Self { journal, is_gone: false }
    }

    /// Any error must stop the node: after a failed flush, nobody knows what the disk holds. But one
    /// whose folder is gone stays up, since its memory may be all that is left to back up.
    pub fn perform(&mut self, job: JournalJob) -> Result<Done, Error> {
        if self.is_gone {
            return Ok(Done::Nothing);
        }
        let is_gone = matches!(job, JournalJob::Inspect) && !self.journal.is_in_place();
        if !is_gone {
            match self.carry_out(job) {
                Err(_) if !self.journal.is_in_place() => {}
                outcome => return outcome,
            }
        }
        self.is_gone = true;
        Ok(Done::Disk(DiskDone::FolderGone(self.journal.disk().path(""))))
    }

    fn carry_out(&mut self, job: JournalJob) -> Result<Done, Error> {
        Ok(Done::Disk(match job {
            JournalJob::Flush { write, applied } => {
                self.journal.flush(&write, applied)?;
                let next = self.journal.spare().map(prepare);
                DiskDone::Flushed { next, padding: self.journal.padding() }
            }
            JournalJob::Inspect => {
                self.journal.renew_stamp()?;
                DiskDone::Inspected
            }
            JournalJob::Mark(applied) => {
                return Ok(self.journal.mark(applied).map(|()| Done::Nothing)?);
            }
            JournalJob::Load { peer, first, last, weight } => {
                let entries = self.load(first, last, weight)?;
                let Some(peer) = peer else {
                    return Ok(Done::State(StateDone::Loaded { first, entries }));
                };
                DiskDone::Loaded { peer, first, entries }
            }
            JournalJob::Compact(through) => {
                let removal = self.journal.compact(through)?;
                let removal = Box::new(|| Ok(removal.run().map(|()| Done::Nothing)?));
                DiskDone::Compacted { base: self.journal.base().index, removal }
            }
        }))
    }

    /// The journal gives no more than one of its spans at a time.
    fn load(&mut self, first: Index, last: Index, mut room: usize) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        loop {
            let more = self.journal.load(first + entries.len() as u64, last, room)?;
            room = room.saturating_sub(more.iter().map(Entry::weight).sum());
            let is_last = more.is_empty() || room == 0;
            entries.extend(more);
            if is_last {
                return Ok(entries);
            }
        }
    }
}

fn prepare<D: Disk>(spare: Spare<D>) -> BackgroundJob {
    Box::new(move || {
        if let Err(error) = spare.prepare() {
            tracing::warn!(%error, "cannot prepare the next log segment");
        }
        Ok(Done::Nothing)
    })
}
