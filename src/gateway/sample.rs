//! The node at one moment, and what follows from that.

use std::time::{Duration, Instant};

use crate::protocol::NodeId;
use crate::service::{Busy, Meters, NodeStatus};

/// The loop leaves a sample ten times a second, so one this old means that it is stuck.
const STALE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Sample {
    pub taken: Instant,
    pub status: NodeStatus,
    pub meters: Meters,
    /// If it is the sequencer: how many entries each replica has yet to acknowledge.
    pub lags: Vec<(NodeId, u64)>,
    pub pending_timers: usize,
    pub is_stopping: bool,
    /// Its application has failed, and has yet to get past the place.
    pub has_failed: bool,
}

impl Sample {
    /// What only a restart would mend. Having no quorum is not that.
    pub(super) fn illness(&self) -> Option<String> {
        let age = self.taken.elapsed();
        (age > STALE).then(|| format!("the event loop has been stuck for {} s", age.as_secs()))
    }

    /// Why the node is not a working member of a cluster that commits.
    pub(super) fn unreadiness(&self) -> Option<String> {
        let status = &self.status;
        let reasons = [
            (self.is_stopping, "the node is stopping"),
            (status.view.sequencer.is_none(), "the node hears no sequencer"),
            (status.flush_overdue, "a flush has taken longer than the timeout"),
            (status.repairing, "the node is repairing its data"),
            (self.has_failed, "the node's application has failed"),
            (
                status.stage.outvoted.is_some(),
                "the node's application has diverged from the others'",
            ),
            (status.busy == Some(Busy::NoSpace), "the cluster is short of disk space"),
            (!status.view.current, "the node is catching up"),
        ];
        let first = reasons.into_iter().find(|(applies, _)| *applies);
        self.illness().or(first.map(|(_, why)| why.into()))
    }
}
