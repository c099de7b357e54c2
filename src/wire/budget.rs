//! Bounds what links may buffer.

use std::time::Duration;

use super::incoming::Incoming;
use super::send_queue::{MESSAGE_OVERHEAD, SendQueue};
use super::{Class, MAX_MESSAGE, Options, Peer};

/// For each class.
const NODE_QUEUES: [usize; 3] = [5 << 20, 12 << 20, 20 << 20];
const CLIENT_QUEUE: usize = 1 << 20;

/// A queue shorter than this takes a message of any length.
const NEARLY_EMPTY: usize = 64 << 10;

/// What a link may hold of its peer's messages.
const RECEIVED: usize = 16 << 20;

/// What a client link may hold, each way, when the shared budget is spent.
const ALLOWANCE: usize = 4 << 10;

/// The bytes that one link holds.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub sending: usize,
    pub received: usize,
}

pub struct Budget {
    /// For each direction, over all client links.
    limit: usize,
    used: Usage,
    patience: Duration,
    /// Half-received messages could fill the budget and none ever finish. So one link at a time
    /// may pass it, until its message is whole or it falls silent.
    favoured: Option<(Peer, Duration)>,
}

impl Budget {
    pub fn new(options: &Options) -> Self {
        Self {
            limit: options.client_buffers,
            used: Usage::default(),
            patience: options.patience,
            favoured: None,
        }
    }

    pub fn used(&self) -> usize {
        self.used.sending + self.used.received
    }

    /// Replaces what the link was last `charged` with what it holds now.
    pub fn charge(&mut self, peer: Peer, charged: &mut Usage, holds: Usage) {
        if let Peer::Client(_) = peer {
            self.used.sending = self.used.sending - charged.sending + holds.sending;
            self.used.received = self.used.received - charged.received + holds.received;
            *charged = holds;
        }
    }

    /// Whether a client that takes nothing is keeping others from being sent long messages.
    pub fn is_crowded(&self) -> bool {
        self.used.sending > self.limit / 2
    }

    /// The longest message of this class that the queue can take.
    pub fn room(&self, peer: Peer, queue: &SendQueue, class: Class) -> usize {
        let class = queue.effective(class);
        let queued = queue.weight_of(class);
        let space = match peer {
            Peer::Node(_) => NODE_QUEUES[class as usize].saturating_sub(queued),
            Peer::Client(_) => {
                let own = if queued < NEARLY_EMPTY {
                    usize::MAX
                } else {
                    CLIENT_QUEUE.saturating_sub(queued)
                };
                let shared = self.limit.saturating_sub(self.used.sending);
                own.min(shared).max(ALLOWANCE.saturating_sub(queued))
            }
        };
        space.saturating_sub(MESSAGE_OVERHEAD).min(MAX_MESSAGE)
    }

    /// Whether the link may store this segment.
    pub fn admits(
        &mut self,
        now: Duration,
        peer: Peer,
        incoming: &Incoming,
        number: u64,
        length: usize,
    ) -> bool {
        let weight = incoming.weight() + length;
        let is_shared = matches!(peer, Peer::Client(_));
        let has_room =
            weight <= RECEIVED && (!is_shared || self.used.received + length <= self.limit);
        if has_room || weight <= ALLOWANCE {
            return true;
        }
        if number != incoming.next() || incoming.has_message() {
            return false;
        }
        if !is_shared {
            return true;
        }
        // Favour that lapses leaves bytes behind, so it too has a ceiling.
        let is_free = self.favoured.is_none_or(|(who, until)| who == peer || until <= now);
        let admitted = is_free && self.used.received <= 2 * (self.limit + MAX_MESSAGE);
        if admitted {
            self.favoured = Some((peer, now + 4 * self.patience));
        }
        admitted
    }

    pub fn message_taken(&mut self, peer: Peer) {
        self.favoured.take_if(|(who, _)| *who == peer);
    }
}
