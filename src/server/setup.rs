//! What a node needs to know besides what is on its disk.

use std::sync::Arc;

use crate::config::Cluster;
use crate::protocol::{Incarnation, NodeId, Roster, Settings};
use crate::storage;

#[derive(Clone, Debug)]
pub struct Setup {
    pub id: NodeId,
    pub incarnation: Incarnation,
    pub settings: Settings,
    pub founding: Arc<Roster>,
    /// `k` in [`crate::service::FaultWindow`].
    pub fault_growth: f64,
    pub storage: storage::Options,
    /// The weight of entries between two snapshots, which bounds the journal and a restart's work.
    pub snapshot_every: u64,
    /// The bytes of outputs to keep. None keeps all.
    pub retain: Option<u64>,
    /// With fewer free bytes than this, besides room for a snapshot, new messages are refused.
    pub disk_reserve: u64,
}

impl Setup {
    pub fn new(cluster: &Cluster, id: NodeId, incarnation: Incarnation) -> Self {
        // Files are dropped whole, so a small `retain` needs small files to mean anything.
        let share = |part: u64, most: u64| {
            cluster.retain.map_or(most, |retain| (retain / part).clamp(256 << 10, most))
        };
        let usual = storage::Options::default();
        Self {
            id,
            incarnation,
            settings: cluster.settings(),
            founding: Arc::new(cluster.founding_roster()),
            fault_growth: cluster.fault_growth,
            storage: storage::Options {
                largest_segment: share(16, usual.largest_segment),
                output_segment: share(16, usual.output_segment),
                ..usual
            },
            snapshot_every: share(8, 64 << 20),
            retain: cluster.retain,
            disk_reserve: (16 << 20) + share(16, usual.largest_segment),
        }
    }
}
