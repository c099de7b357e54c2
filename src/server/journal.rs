//! Does the journal's jobs.

use super::{Chore, Done, Error, JournalJob};
use crate::protocol::{Entry, Index};
use crate::storage::{Disk, Journal, Spare};

pub struct JournalWorker<D: Disk> {
    journal: Journal<D>,
    is_gone: bool,
}

impl<D: Disk> JournalWorker<D> {
    pub(super) fn new(journal: Journal<D>) -> Self {
        Self { journal, is_gone: false }
    }

    pub(super) fn disk(&self) -> &D {
        self.journal.disk()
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
        Ok(Done::FolderGone(self.disk().path("")))
    }

    fn carry_out(&mut self, job: JournalJob) -> Result<Done, Error> {
        Ok(match job {
            JournalJob::Flush { write, applied } => {
                self.journal.flush(&write, applied)?;
                let chore = self.journal.spare().map(prepare);
                Done::Flushed { chore, padding: self.journal.padding() }
            }
            JournalJob::Inspect => {
                self.journal.renew_stamp()?;
                Done::Inspected
            }
            JournalJob::Mark(applied) => {
                self.journal.mark(applied)?;
                Done::Nothing
            }
            JournalJob::Load { peer, first, last, weight } => {
                Done::Loaded { peer, first, entries: self.load(first, last, weight)? }
            }
            JournalJob::Compact(through) => {
                let removal = self.journal.compact(through)?;
                let chore = Box::new(|| Ok(removal.run().map(|()| Done::Nothing)?));
                Done::Compacted { base: self.journal.base().index, chore }
            }
        })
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

fn prepare<D: Disk>(spare: Spare<D>) -> Chore {
    Box::new(move || {
        if let Err(error) = spare.prepare() {
            tracing::warn!(%error, "cannot prepare the next log segment");
        }
        Ok(Done::Nothing)
    })
}
