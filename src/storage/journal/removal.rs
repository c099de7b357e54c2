//! Deleting old segments away from the thread that flushes.

use crate::storage::{Disk, Error, named};

/// The job of deleting what a compaction has dropped. Run these in order, and stop at a failure.
#[must_use]
pub struct Removal<D: Disk> {
    pub(super) disk: D,
    /// Oldest first.
    pub(super) names: Vec<String>,
}

impl<D: Disk> Removal<D> {
    pub fn run(self) -> Result<(), Error> {
        self.names.iter().try_for_each(|name| {
            // One at a time, or a crash could leave a gap.
            named::remove(&self.disk, name)?;
            named::flush_names(&self.disk)
        })
    }
}
