//! What a node needs to know besides what is on its disk.

use std::sync::Arc;

use super::Error;
use crate::client::{Routes, Source};
use crate::config::{self, Cluster, Upstream};
use crate::protocol::{Incarnation, NodeId, Roster, Settings};
use crate::storage;

#[derive(Clone, Debug)]
pub struct Setup {
    pub id: NodeId,
    pub incarnation: Incarnation,
    pub settings: Settings,
    pub founding: Arc<Roster>,
    /// Whether the cluster file lists another member, which a damaged log could be copied from.
    pub has_peers: bool,
    /// `k` in [`crate::service::FaultWindow`].
    pub fault_growth: f64,
    pub storage: storage::Options,
    /// The weight of entries between two snapshots, which bounds the journal and a restart's work.
    pub snapshot_every: u64,
    /// The most bytes of a snapshot, or of outputs, in one message to a peer.
    pub chunk: usize,
    /// The bytes of outputs to keep. None keeps all.
    pub retain: Option<u64>,
    /// With fewer free bytes than this, besides room for a snapshot, new messages are refused.
    pub disk_reserve: u64,
    /// Those in this node's cluster file, as JSON. The log says which are in force.
    pub app_settings: String,
    /// With this weight of entries unapplied, leases' apart, new messages are refused. The rest of
    /// the core's backlog is kept for leases and other upkeep, which a flood would starve.
    pub message_backlog: usize,
    /// With a stage downstream more than this many bytes behind, new messages are refused.
    pub stage_backlog: u64,
    pub upstream: Option<Source>,
}

impl Setup {
    /// The least window and backlog. Controllers renew their leases at their own pace, so with
    /// less a replica might never catch up with them, and a message might never find room.
    pub const LEAST_LIMIT: usize = 1024;

    /// Of batches that overtake each other few are taken, so the same holds for their size.
    pub const LEAST_BATCH: usize = 256;

    pub(super) fn check(&self) -> Result<(), Error> {
        let limits = self.settings.limits;
        let named = [
            ("window", limits.window, Self::LEAST_LIMIT),
            ("backlog", limits.backlog, Self::LEAST_LIMIT),
            ("batch", limits.batch, Self::LEAST_BATCH),
        ];
        match named.into_iter().find(|&(_, size, least)| size < least) {
            Some((limit, size, least)) => Err(Error::LimitTooSmall { limit, size, least }),
            None => Ok(()),
        }
    }

    pub fn new(
        cluster: &Cluster,
        id: NodeId,
        incarnation: Incarnation,
    ) -> Result<Self, config::Error> {
        // Files are dropped whole, so a small `retain` needs small files to mean anything.
        let share = |part: u64, most: u64| {
            cluster.retain.map_or(most, |retain| (retain / part).clamp(256 << 10, most))
        };
        let usual = storage::Options::default();
        Ok(Self {
            id,
            incarnation,
            settings: cluster.settings(),
            founding: Arc::new(cluster.founding_roster()),
            has_peers: cluster.contacts().count() > 1,
            fault_growth: cluster.fault_growth,
            storage: storage::Options {
                largest_segment: share(16, usual.largest_segment),
                output_segment: share(16, usual.output_segment),
                ..usual
            },
            snapshot_every: share(8, 64 << 20),
            chunk: 256 << 10,
            retain: cluster.retain,
            disk_reserve: (16 << 20) + share(16, usual.largest_segment),
            app_settings: serde_json::to_string(&cluster.app_settings).expect("keys are text"),
            message_backlog: 4 << 20,
            stage_backlog: cluster.stage_backlog,
            upstream: cluster.upstream.as_ref().map(|it| source(cluster, it)).transpose()?,
        })
    }
}

fn source(cluster: &Cluster, upstream: &Upstream) -> Result<Source, config::Error> {
    let (Upstream { stage, after, timeout, nodes, .. }, tokens) =
        (upstream, cluster.stage_tokens(upstream)?);
    let contacts = nodes.iter().filter(|node| !node.removed);
    let contacts = contacts.map(|node| (node.id, node.name.clone(), node.address.clone()));
    let routes = Routes::new(contacts.collect());
    Ok(Source { routes, timeout: *timeout, after: *after, stage: stage.clone(), tokens })
}
