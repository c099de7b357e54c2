//! Does the journal's jobs.

use super::{Chore, Done, Error, JournalJob};
use crate::storage::{Disk, Journal, Spare};

pub struct JournalWorker<D: Disk> {
    pub(super) journal: Journal<D>,
    /// The weight of entries to load at once.
    pub(super) batch: usize,
}

impl<D: Disk> JournalWorker<D> {
    /// Any error must stop the node: after a failed flush, nobody knows what the disk holds.
    pub fn perform(&mut self, job: JournalJob) -> Result<Done, Error> {
        Ok(match job {
            JournalJob::Flush { write, applied } => {
                self.journal.flush(&write, applied)?;
                Done::Flushed { chore: self.journal.spare().map(prepare) }
            }
            JournalJob::Mark(applied) => {
                self.journal.mark(applied)?;
                Done::Nothing
            }
            JournalJob::Load { peer, first, last } => {
                Done::Loaded { peer, first, entries: self.journal.load(first, last, self.batch)? }
            }
            JournalJob::Compact(through) => {
                let removal = self.journal.compact(through)?;
                let chore = Box::new(|| Ok(removal.run().map(|()| Done::Nothing)?));
                Done::Compacted { base: self.journal.base().index, chore }
            }
        })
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
