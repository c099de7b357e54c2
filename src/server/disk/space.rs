//! Refuses new messages before the disk is full, so that elections, readers and orders go on.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::protocol::{Index, NodeId};
use crate::server::peers::PeerMessage;
use crate::server::state::State;
use crate::server::{ArchiveJob, Context};

const MEASURE_EVERY: Duration = Duration::from_secs(1);

/// A node that is short says so at every measuring. The note that it no longer is may be lost.
const BELIEVED_FOR: Duration = Duration::from_millis(2500);

#[derive(Debug, Default)]
pub(super) struct Space {
    /// It is into its reserve: it stands aside, and as the sequencer refuses messages.
    is_short: bool,
    /// The reserve is nearly gone too: it takes no more entries.
    is_exhausted: bool,
    /// The peers that are short, and when each last said so.
    short_peers: BTreeMap<NodeId, Duration>,
    measure_at: Duration,
    is_measuring: bool,
}

impl Space {
    pub(super) fn measure(&mut self, cx: &mut Context, state: &State) {
        if cx.now() < self.measure_at {
            return;
        }
        self.measure_at = cx.now() + MEASURE_EVERY;
        self.short_peers.retain(|_, told| cx.now() < *told + BELIEVED_FOR);
        cx.linked().iter().for_each(|peer| self.greet(cx, peer));
        if !std::mem::replace(&mut self.is_measuring, true) {
            // With messages refused no snapshot falls due, so `retain` cannot wait for one.
            let keep_after = state.coordination().subscriptions().keep_after();
            cx.submit(match self.is_short && cx.setup().retain.is_some() {
                true => ArchiveJob::Prune { index: Index::ZERO, keep_after },
                false => ArchiveJob::MeasureSpace,
            });
        }
    }

    pub(super) fn on_measured(&mut self, cx: &mut Context, state: &State, free: u64) {
        self.is_measuring = false;
        self.on_free_space(cx, state, free);
    }

    pub(super) fn on_free_space(&mut self, cx: &mut Context, state: &State, free: u64) {
        let reserve = cx.setup().disk_reserve + state.snapshots().size();
        // Recovering takes a margin, so that the node does not flap at the edge.
        let is_short = free < if self.is_short { reserve + reserve / 4 } else { reserve };
        self.is_exhausted = free < cx.setup().disk_reserve / 4;
        if std::mem::replace(&mut self.is_short, is_short) == is_short {
            return;
        }
        if is_short {
            tracing::error!(free, reserve, "short of disk space: free some, or set `retain`");
        } else {
            tracing::info!(free, "there is disk space again");
        }
        cx.linked().iter().for_each(|peer| cx.tell(peer, &PeerMessage::ShortOfSpace(is_short)));
    }

    pub(super) fn greet(&self, cx: &mut Context, peer: NodeId) {
        if self.is_short {
            cx.tell(peer, &PeerMessage::ShortOfSpace(true));
        }
    }

    pub(super) fn on_peer(&mut self, cx: &Context, peer: NodeId, is_short: bool) {
        self.short_peers.remove(&peer);
        self.short_peers.extend(is_short.then_some((peer, cx.now())));
    }

    pub(super) fn is_short(&self) -> bool {
        self.is_short
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.is_exhausted
    }

    pub(super) fn short_peers(&self) -> impl Iterator<Item = NodeId> {
        self.short_peers.keys().copied()
    }

    pub(super) fn deadline(&self) -> Duration {
        self.measure_at
    }
}
