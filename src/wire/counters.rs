//! What an endpoint has seen.

use serde::{Deserialize, Serialize};

/// Totals since the endpoint was made. From `garbage` on, each counts datagrams that were dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub datagrams_sent: u64,
    pub datagrams_received: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Datagrams that repeated data which seemed lost.
    pub retransmits: u64,
    pub links_opened: u64,
    pub links_closed: u64,
    /// Not in our format, or altered on the way.
    pub garbage: u64,
    pub other_cluster: u64,
    pub other_version: u64,
    /// Seen before, or too old to tell.
    pub replays: u64,
    /// Handshakes under a key that this endpoint does not hold.
    pub wrong_key: u64,
    /// Handshakes meant for a node with another number.
    pub misdirected: u64,
    /// For a link that has closed, or that belonged to an earlier process.
    pub stale: u64,
    /// From new clients, while the limit on links was reached.
    pub refused: u64,
}

/// Why a datagram was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dropped {
    Garbage,
    OtherCluster,
    OtherVersion,
    Replay,
    WrongKey,
    Misdirected,
    Stale,
    Refused,
}

impl Counters {
    pub(super) fn count(&mut self, dropped: Dropped) {
        *match dropped {
            Dropped::Garbage => &mut self.garbage,
            Dropped::OtherCluster => &mut self.other_cluster,
            Dropped::OtherVersion => &mut self.other_version,
            Dropped::Replay => &mut self.replays,
            Dropped::WrongKey => &mut self.wrong_key,
            Dropped::Misdirected => &mut self.misdirected,
            Dropped::Stale => &mut self.stale,
            Dropped::Refused => &mut self.refused,
        } += 1;
    }
}

impl From<bytes::TryGetError> for Dropped {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Garbage
    }
}

impl From<snow::Error> for Dropped {
    fn from(_: snow::Error) -> Self {
        Self::Garbage
    }
}
