//! What every pure part of the client offers to whatever carries its messages.

use std::time::Duration;

use super::Routes;
use crate::protocol::NodeId;
use crate::service::{Request, Response};

/// Whether a link can take another batch. Nothing bulky is made for one that cannot, so retries
/// never pile up in front of a frozen node.
pub type HasRoom<'a> = &'a dyn Fn(NodeId) -> bool;

pub type Outgoing = (NodeId, Request);

/// A client's side of its links, with no clock or socket. `now` is the time since any fixed moment.
///
/// The carrier keeps a link to each of [`Routes::members`], and reports through `receive` and
/// `link_reset`, which keep the routes up to date and call the `on_` methods. After those, and at
/// the deadline, it calls `next_request` until that gives nothing.
pub trait Conversation {
    fn routes(&mut self) -> &mut Routes;

    fn next_request(&mut self, now: Duration, has_room: HasRoom) -> Option<Outgoing>;

    fn deadline(&self) -> Option<Duration> {
        None
    }

    /// Any response but a view.
    fn on_response(&mut self, _now: Duration, _node: NodeId, _response: Response) {}

    /// `has_moved`: the view told of a new term, sequencer or processor.
    fn on_view(&mut self, _has_moved: bool) {}

    fn on_link_reset(&mut self, _node: NodeId) {}

    /// Follows `on_link_reset` when a link has opened.
    fn on_hello(&mut self, _node: NodeId, _hello: &[u8]) {}

    fn receive(&mut self, now: Duration, node: NodeId, response: Response) {
        if let Response::View(view) = response {
            let before = self.routes().route();
            self.routes().learn(node, view);
            let has_moved = self.routes().route() != before;
            return self.on_view(has_moved);
        }
        if let Response::Denied(why) = &response {
            self.routes().note_denial(node, why);
        }
        self.on_response(now, node, response);
    }

    /// The link closed or opened, so whatever was on its way may be lost.
    fn link_reset(&mut self, node: NodeId) {
        self.routes().forget(node);
        self.on_link_reset(node);
    }
}
