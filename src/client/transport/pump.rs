//! Moves datagrams between an endpoint and a socket, for clients and nodes alike.

use std::io;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::time::Duration;

use super::send_failures::SendFailures;
use crate::net::udp::Socket;
use crate::wire::Endpoint;

/// The `tracing` target of the warnings that a client gives about its network.
pub const NETWORK_LOG: &str = "diarchy::network";

/// How soon to try again when the kernel's send buffer is full.
const SEND_RETRY: Duration = Duration::from_millis(1);

/// A turn is [`receive`](Self::receive), the owner's work, [`transmit`](Self::transmit), and a poll
/// for at most [`timeout`](Self::timeout). No network error stops it: each is a lost packet.
pub struct Pump {
    socket: Socket,
    has_unread: bool,
    is_blocked: bool,
    failures: SendFailures,
}

impl Pump {
    /// Register the socket with the poll first.
    pub fn new(socket: Socket) -> Self {
        Self { socket, has_unread: false, is_blocked: false, failures: SendFailures::default() }
    }

    pub fn socket(&self) -> &Socket {
        &self.socket
    }

    /// Reads one burst. Call it on every turn, or whenever the socket was readable or
    /// [`has_unread`](Self::has_unread).
    pub fn receive(&mut self, now: Duration, endpoint: &mut Endpoint) {
        self.has_unread =
            self.socket.receive(|from, datagram| endpoint.receive(now, from, datagram));
    }

    pub fn has_unread(&self) -> bool {
        self.has_unread
    }

    pub fn transmit(&mut self, now: Duration, endpoint: &mut Endpoint) {
        self.is_blocked = !self.socket.flush();
        if self.is_blocked {
            return;
        }
        endpoint.transmit(now, |run| {
            self.is_blocked = !self.socket.send(run.to, run.bytes, run.stride);
            if self.is_blocked { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        for (to, error) in self.socket.take_failures() {
            self.failures.record(now, to, error);
        }
    }

    /// The addresses to which a send has failed in the last few seconds, and why.
    pub fn recent_failures(&self, now: Duration) -> impl Iterator<Item = (SocketAddr, &io::Error)> {
        self.failures.recent(now)
    }

    /// The longest that the owner may sleep.
    pub fn timeout(&self, now: Duration, endpoint: &Endpoint) -> Option<Duration> {
        if self.has_unread {
            Some(Duration::ZERO)
        } else if self.is_blocked {
            Some(SEND_RETRY)
        } else {
            endpoint.next_deadline().map(|at| at.saturating_sub(now))
        }
    }
}
