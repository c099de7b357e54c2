//! What an endpoint learns of the paths to its peers, and how hard it tries them.

use std::net::SocketAddr;
use std::time::Duration;

use super::Endpoint;
use crate::protocol::NodeId;
use crate::wire::counters::Dropped;
use crate::wire::header::Header;
use crate::wire::options::patience;
use crate::wire::{Mismatch, Peer};

/// A peer that has not called for this long has stopped.
const MISMATCH_LASTS: Duration = Duration::from_secs(10);

impl Endpoint {
    /// Acknowledges and repeats as promptly as a cluster with this failure timeout needs.
    pub fn set_pace(&mut self, timeout: Duration) {
        self.options.patience = patience(timeout);
    }

    /// While the owner has all the links that it needs, calls to the rest back off further. When
    /// that ends, they are all made at once.
    pub fn set_relaxed(&mut self, is_relaxed: bool) {
        if std::mem::replace(&mut self.is_relaxed, is_relaxed) && !is_relaxed {
            for peer in nodes() {
                if let Some(link) = self.links.get_mut(&peer).filter(|it| it.down_since.is_some()) {
                    link.dial_at = Duration::ZERO;
                    self.touch(peer);
                }
            }
        }
    }

    /// Why the calls that come from this node's address are dropped. Anyone could forge them, so
    /// it is only a hint for the operator.
    pub fn mismatch(&self, now: Duration, node: NodeId) -> Option<Mismatch> {
        let (mismatch, at) = self.links.get(&Peer::Node(node))?.mismatch?;
        (now < at + MISMATCH_LASTS).then_some(mismatch)
    }

    pub(super) fn note_mismatch(&mut self, now: Duration, from: SocketAddr, dropped: Dropped) {
        let mismatch = match dropped {
            Dropped::WrongKey => Mismatch::Key,
            Dropped::OtherCluster => Mismatch::Cluster,
            Dropped::OtherVersion => Mismatch::Version,
            Dropped::Misdirected => Mismatch::Number,
            Dropped::Garbage | Dropped::Replay | Dropped::Stale | Dropped::Refused => return,
        };
        for peer in nodes() {
            if let Some(link) = self.links.get_mut(&peer).filter(|it| it.to_dial() == Some(from)) {
                link.mismatch = Some((mismatch, now));
            }
        }
    }

    /// Data for a session that does not exist, to which any node of this cluster replies, whatever
    /// its keys.
    pub fn probe(&self) -> Vec<u8> {
        Header::Data { session: 0, packet: 0 }.to_vec(self.handshaker.tag)
    }
}

pub(super) fn nodes() -> impl Iterator<Item = Peer> {
    (0..NodeId::COUNT).map(NodeId::new).map(Peer::Node)
}
