//! What every pure part of the client offers to whatever carries its messages.

use std::time::Duration;

use super::Routes;
use crate::protocol::NodeId;
use crate::service::{Request, Response};

/// A client's side of its links, with no clock or socket. `now` is the time since any fixed moment.
///
/// The carrier keeps a link to each of [`Routes::members`]. After any other call, and at the
/// deadline, it calls `next_request` until that gives nothing.
pub trait Conversation {
    fn routes(&self) -> &Routes;

    /// The link closed or opened, so whatever was on its way may be lost.
    fn link_reset(&mut self, node: NodeId);

    /// Follows `link_reset` when a link has opened.
    fn greeted(&mut self, _node: NodeId, _hello: &[u8]) {}

    /// Another cluster has taken the place of this one. No link opens again.
    fn superseded(&mut self) {}

    fn receive(&mut self, now: Duration, node: NodeId, response: Response);

    /// `has_room` says whether a link can take another batch. Nothing bulky is made for one that
    /// cannot, so retries never pile up in front of a frozen node.
    fn next_request(
        &mut self,
        now: Duration,
        has_room: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)>;

    fn deadline(&self) -> Option<Duration>;
}
