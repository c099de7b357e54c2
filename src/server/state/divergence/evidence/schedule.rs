//! When evidence goes to the disk. No commit waits for it, and it never uses the journal's thread.

use std::time::Duration;

use super::Evidence;
use crate::server::ArchiveJob;

/// The first result after a pause is written at once, and those that follow at this rate.
const WRITE_EVERY: Duration = Duration::from_millis(5);

/// A flush follows a pause of this length, or under a steady load comes once in `FLUSH_EVERY`.
const FLUSH_AFTER: Duration = Duration::from_millis(100);
const FLUSH_EVERY: Duration = Duration::from_secs(1);

/// One write and one flush are outstanding at the most.
#[derive(Debug, Default)]
pub struct Schedule {
    write_at: Duration,
    is_writing: bool,
    /// When the first and the last write since the last flush were made.
    unflushed: Option<(Duration, Duration)>,
    is_flushing: bool,
}

impl Schedule {
    pub fn next_job(&mut self, now: Duration, evidence: &mut Evidence) -> Option<ArchiveJob> {
        if self.write_due(evidence).is_some_and(|due| due <= now) {
            (self.write_at, self.is_writing) = (now + WRITE_EVERY, true);
            self.unflushed = Some((self.unflushed.map_or(now, |(first, _)| first), now));
            Some(ArchiveJob::StoreEvidence(evidence.take_record()))
        } else if self.flush_due().is_some_and(|due| due <= now) {
            (self.unflushed, self.is_flushing) = (None, true);
            Some(ArchiveJob::FlushEvidence)
        } else {
            None
        }
    }

    /// Those that leave nothing unflushed, for a node that is stopping.
    pub fn last_jobs(&self, evidence: &mut Evidence) -> Vec<ArchiveJob> {
        let write =
            evidence.has_record().then(|| ArchiveJob::StoreEvidence(evidence.take_record()));
        let flush =
            (write.is_some() || self.unflushed.is_some()).then_some(ArchiveJob::FlushEvidence);
        write.into_iter().chain(flush).collect()
    }

    pub fn on_written(&mut self) {
        self.is_writing = false;
    }

    pub fn on_flushed(&mut self) {
        self.is_flushing = false;
    }

    pub fn deadline(&self, evidence: &Evidence) -> Option<Duration> {
        self.write_due(evidence).into_iter().chain(self.flush_due()).min()
    }

    fn write_due(&self, evidence: &Evidence) -> Option<Duration> {
        (!self.is_writing && evidence.has_record()).then_some(self.write_at)
    }

    fn flush_due(&self) -> Option<Duration> {
        let (first, last) = self.unflushed.filter(|_| !self.is_flushing)?;
        Some((first + FLUSH_EVERY).min(last + FLUSH_AFTER))
    }
}
