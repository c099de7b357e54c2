//! Carries a holder's requests to whichever node is the sequencer.

use std::time::Duration;

use super::Holder;
use crate::client::{Conversation, Routes, Stall};
use crate::protocol::NodeId;
use crate::service::{Answer, Request, Response};

/// Its `now` is the holder's clock.
#[derive(Debug)]
pub struct Contending {
    pub holder: Holder,
    routes: Routes,
    denied: Option<String>,
    /// The sequencer's link is down or full, and its next event ends the wait.
    is_blocked: bool,
}

impl Contending {
    pub fn new(routes: Routes, holder: Holder) -> Self {
        Self { holder, routes, denied: None, is_blocked: false }
    }

    /// The likeliest reason that an answer is late.
    pub fn stall(&self) -> Stall {
        let denied = self.denied.clone().map(Stall::Denied);
        self.routes.obstacle().or(denied).unwrap_or(Stall::NoProgress)
    }
}

impl Conversation for Contending {
    fn routes(&self) -> &Routes {
        &self.routes
    }

    fn superseded(&mut self) {
        self.routes.is_superseded = true;
    }

    fn link_reset(&mut self, node: NodeId) {
        self.routes.forget(node);
    }

    fn receive(&mut self, now: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => {
                let before = self.routes.route();
                self.routes.learn(node, view);
                if self.routes.route() != before {
                    self.holder.hurry();
                }
            }
            Response::Answers(answers) => {
                for answer in answers {
                    if let Answer::Lease(answer) = answer {
                        self.holder.receive(now, answer);
                    }
                }
            }
            Response::Denied(why) => self.denied = Some(why),
            _ => {}
        }
    }

    fn next_request(
        &mut self,
        now: Duration,
        has_room: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        let sequencer = self.routes.route().map(|route| route.sequencer);
        let sequencer = sequencer.filter(|&it| self.routes.view(it).is_some() && has_room(it));
        self.is_blocked = sequencer.is_none();
        Some((sequencer?, Request::Lease(self.holder.next_request(now)?)))
    }

    fn deadline(&self) -> Option<Duration> {
        self.holder.next_request_at().filter(|_| !self.is_blocked)
    }
}
