//! All that an endpoint keeps for one peer, through any number of sessions.

use std::net::SocketAddr;
use std::time::Duration;

use super::budget::Usage;
use super::handshake::Call;
use super::header::SessionId;
use super::send_queue::SendQueue;
use super::session::Session;
use super::{Mismatch, Options, Peer};

#[derive(Default)]
pub struct Link {
    /// Where to call, if the owner wants the link kept open.
    pub wanted: Option<SocketAddr>,
    pub session: Option<Box<Session>>,
    pub dial: Option<Box<Dial>>,
    /// No call is made before this, so a peer that keeps closing the link cannot make us spin.
    pub dial_at: Duration,
    /// When the first call was made, if no session has opened since.
    pub down_since: Option<Duration>,
    /// Why a call from its address was last dropped, and when.
    pub mismatch: Option<(Mismatch, Duration)>,
    /// There is reason to think that the peer has lost the session.
    pub doubted: bool,
    /// Messages for a session that has yet to open, and since when they have waited.
    pub waiting: SendQueue,
    pub waiting_since: Option<Duration>,
    /// Answered calls that are older than this cannot replace the session.
    pub newest: SessionId,
    /// How many `Closed` events the owner has yet to poll. What it sends until then was meant to
    /// follow messages that may be lost, so it must not go out on the next session.
    pub unreported: usize,
    pub charged: Usage,
    /// Its places in the endpoint's lists.
    pub scheduled: Option<Duration>,
    pub is_active: bool,
    pub is_readable: bool,
}

pub struct Dial {
    pub call: Call,
    pub started: Duration,
}

impl Link {
    pub fn queue(&self) -> &SendQueue {
        self.session.as_ref().map_or(&self.waiting, |session| session.outgoing.queue())
    }

    pub fn usage(&self) -> Usage {
        let received = self.session.as_ref().map_or(0, |session| session.incoming.weight());
        Usage { sending: self.queue().weight(), received }
    }

    /// Whether `send` may queue a message.
    pub fn takes_messages(&self) -> bool {
        self.unreported == 0 && (self.session.is_some() || self.wanted.is_some())
    }

    pub fn is_spent(&self) -> bool {
        self.unreported == 0 && self.session.is_none() && self.wanted.is_none()
    }

    /// Where to call, if a call is needed.
    pub fn to_dial(&self) -> Option<SocketAddr> {
        self.wanted.filter(|_| self.session.is_none() || self.doubted)
    }

    pub fn deadline(&self, peer: Peer, options: &Options) -> Option<Duration> {
        let deadlines = [
            self.session.as_ref().and_then(|session| session.deadline(peer, options)),
            self.to_dial().map(|_| self.dial_at),
            self.waiting_since.map(|since| since + options.give_up),
        ];
        deadlines.into_iter().flatten().min()
    }
}
