//! Stops a node so that the rest need not wait to find out.

use std::time::Duration;

use super::{ArchiveJob, Driver, Job, JournalJob, World};

/// However long T is, an operator who stops a node does not wait longer than this.
const LONGEST_GOODBYE: Duration = Duration::from_secs(2);

impl<W: World> Driver<W> {
    /// Starts to give up its roles. Keep running turns until [`Self::may_stop`].
    pub fn begin_stop(&mut self) {
        let patience =
            self.node.sequencer().map_or(Duration::ZERO, |_| self.setup.settings.timeout);
        self.stop_by.get_or_insert(self.clock.now + patience.min(LONGEST_GOODBYE));
    }

    /// Whether commits no longer wait for this node, or it has tried for long enough.
    pub fn may_stop(&self) -> bool {
        let (log, id) = (self.node.log(), self.node.id());
        let is_relieved = self.node.sequencer().is_some()
            && log.last().term == self.node.term()
            && !log.roster().in_sync.contains(id);
        let is_alone = log.roster().members.len() == 1 && log.applied() == log.last().index;
        self.stop_by.is_some_and(|deadline| is_relieved || is_alone || deadline <= self.clock.now)
    }

    /// Submits the last jobs, after which the next start counts no fault.
    pub fn finish_stop(&mut self) {
        self.store_last_evidence();
        let log = self.node.log();
        // Until a restored snapshot is flushed, the journal does not reach what is applied.
        if log.applied() > log.base().index {
            self.world.submit(Job::Journal(JournalJob::Mark(log.applied())));
        }
        self.world.submit(Job::Archive(ArchiveJob::StoreRunState(self.faults.run_state(true))));
    }
}
