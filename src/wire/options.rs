//! An endpoint's settings and limits.

use std::time::Duration;

use bytes::Bytes;

use super::{Identity, SupersededProof};

/// The longest message.
pub const MAX_MESSAGE: usize = 4 << 20;

/// The longest [`Options::hello`].
pub const MAX_HELLO: usize = 512;

/// The least [`Options::max_packet`], at which every link starts: every IPv6 path carries it whole.
pub const MIN_PACKET: usize = 1280;

/// The greatest [`Options::max_packet`]: a jumbo frame.
pub const MAX_PACKET: usize = 9000;

/// The IPv6 and UDP headers. Those of IPv4 are shorter.
pub(super) const PACKET_OVERHEAD: usize = 48;

/// The longest datagram that every path carries.
pub(super) const SAFE_DATAGRAM: usize = MIN_PACKET - PACKET_OVERHEAD;

const LONGEST_CALL_INTERVAL: Duration = Duration::from_secs(4);

pub(super) fn patience(timeout: Duration) -> Duration {
    (timeout / 8).clamp(Duration::from_millis(2), Duration::from_millis(250))
}

#[derive(Clone, Debug)]
pub struct Options {
    pub cluster: [u8; 16],
    pub identity: Identity,
    /// The clusters that this one has taken the place of, whose datagrams are told so.
    pub supersedes: Vec<SupersededProof>,
    /// Given to each peer when its link opens.
    pub hello: Bytes,
    /// The largest IP packet to try.
    pub max_packet: usize,
    /// The longest wait between two tries on an open link, and the shortest between two calls.
    pub patience: Duration,
    /// A link on which nothing sent is acknowledged for this long is closed.
    pub give_up: Duration,
    /// A link to a node is tested after this much silence.
    pub keepalive: Duration,
    /// How many clients may have a link at once.
    pub max_clients: usize,
    /// The bytes that all client links together may buffer, in each direction. Each link may hold
    /// 4 KiB more, so that those who fill the budget cannot silence the rest.
    pub client_buffers: usize,
}

impl Options {
    /// The settings for a cluster whose failure timeout, T, is `timeout`.
    pub fn new(cluster: [u8; 16], identity: Identity, timeout: Duration) -> Self {
        let keepalive = match identity {
            Identity::Node { .. } => Duration::from_secs(1),
            Identity::Operator { .. } | Identity::Client { .. } => Duration::from_secs(10),
        };
        Self {
            cluster,
            identity,
            supersedes: Vec::new(),
            hello: Bytes::new(),
            max_packet: MIN_PACKET,
            patience: patience(timeout),
            give_up: timeout.saturating_mul(4).max(Duration::from_secs(3)),
            keepalive,
            max_clients: 16_384,
            client_buffers: 16 << 20,
        }
    }

    pub(super) fn max_datagram(&self) -> usize {
        self.max_packet.clamp(MIN_PACKET, MAX_PACKET) - PACKET_OVERHEAD
    }

    /// The wait between calls grows with the outage, so it adds only a fraction to that.
    pub(super) fn call_interval(&self, down_for: Duration, is_relaxed: bool) -> Duration {
        let (share, most) = if is_relaxed { (4, 32) } else { (32, 4) };
        (down_for / share).min(self.patience * most).min(LONGEST_CALL_INTERVAL).max(self.patience)
    }

    /// How long an acknowledgement may wait for a message to ride on.
    pub(super) fn ack_delay(&self) -> Duration {
        self.patience / 2
    }
}
