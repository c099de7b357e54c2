//! What an operator chooses, and every node of a cluster shares.

use core::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    /// T: silence for this long is taken for a failure.
    pub timeout: Duration,
    /// t0: how long a failed node usually takes to return.
    pub recovery_time: Duration,
    /// How many sites a quorum must span, unless an operator has waived that.
    pub min_sites: u8,
    /// The sequencer is also the processor.
    pub classic_layout: bool,
    /// Voters that stay silent are retired.
    pub resizing: bool,
    pub limits: Limits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timeout: Duration::from_millis(500),
            recovery_time: Duration::from_secs(60),
            min_sites: 1,
            classic_layout: false,
            resizing: true,
            limits: Limits::default(),
        }
    }
}

/// Bounds on the core's memory, in [`super::Entry::weight`]. One entry may pass each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limits {
    /// The entries in one message.
    pub batch: usize,
    /// The entries sent to one replica and not yet acknowledged.
    pub window: usize,
    /// The entries appended and not yet applied. Beyond it, proposals are refused.
    pub backlog: usize,
    /// The applied entries kept in memory for replicas that are a little behind.
    pub cache: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { batch: 128 << 10, window: 4 << 20, backlog: 6 << 20, cache: 4 << 20 }
    }
}
