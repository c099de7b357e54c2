//! Does the journal's jobs.

use super::{Chore, Done, Error, JournalJob};
use crate::protocol::{Entry, Index};
use crate::storage::{Disk, Journal, Spare};

pub struct JournalWorker<D: Disk> {
    pub(super) journal: Journal<D>,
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
