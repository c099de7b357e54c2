//! Refuses new messages before the disk is full, so that elections, readers and orders go on.

use std::time::Duration;

use super::peers::Note;
use super::{ArchiveJob, Driver, Job, World};
use crate::protocol::Index;

const MEASURE_EVERY: Duration = Duration::from_secs(1);

/// A node that is short says so at every measuring. The note that it no longer is may be lost.
const BELIEVED_FOR: Duration = Duration::from_millis(2500);

#[derive(Debug, Default)]
pub(super) struct Space {
    /// It is into its reserve: it stands aside, and as the sequencer refuses messages.
    pub(super) is_short: bool,
    /// The reserve is nearly gone too: it takes no more entries.
    pub(super) is_exhausted: bool,
    pub(super) measure_at: Duration,
    pub(super) measuring: bool,
}

impl<W: World> Driver<W> {
    pub(super) fn measure_space(&mut self) {
        if self.space.measure_at <= self.clock.now {
            self.space.measure_at = self.clock.now + MEASURE_EVERY;
            self.peers.short.retain(|_, told| self.clock.now < *told + BELIEVED_FOR);
            if self.space.is_short {
                self.tell_peers_of_space();
            }
            if !std::mem::replace(&mut self.space.measuring, true) {
                // With messages refused no snapshot falls due, so `retain` cannot wait for one.
                let job = if self.space.is_short && self.setup.retain.is_some() {
                    let keep_after = self.applier.service.processing().consumers.keep_after();
                    ArchiveJob::Prune { index: Index::ZERO, keep_after }
                } else {
                    ArchiveJob::MeasureSpace
                };
                self.world.submit(Job::Archive(job));
            }
        }
    }

    pub(super) fn on_free_space(&mut self, free: u64) {
        let reserve = self.setup.disk_reserve + self.snapshots.size;
        // Recovering takes a margin, so that the node does not flap at the edge.
        let is_short = free < if self.space.is_short { reserve + reserve / 4 } else { reserve };
        self.space.is_exhausted = free < self.setup.disk_reserve / 4;
        if std::mem::replace(&mut self.space.is_short, is_short) == is_short {
            return;
        }
        if is_short {
            tracing::error!(free, reserve, "short of disk space: free some, or set `retain`");
        } else {
            tracing::info!(free, "there is disk space again");
        }
        self.tell_peers_of_space();
    }

    fn tell_peers_of_space(&mut self) {
        for node in self.peers.linked.iter() {
            self.tell(node, &Note::ShortOfSpace(self.space.is_short));
        }
    }
}
