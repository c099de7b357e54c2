//! Takes an operator's order to a node, and brings back the answer.

use std::time::Duration;

use super::{Conversation, Error, Routes, Stall};
use crate::protocol::{Index, NodeId, Refusal};
use crate::service::{Request, Response};

const RETRY: Duration = Duration::from_millis(50);

/// Orders have no session, so one is sent again only when it is known to have done nothing.
pub(super) struct Errand {
    routes: Routes,
    request: Request,
    /// None means whoever is the sequencer.
    addressee: Option<NodeId>,
    sent_to: Option<NodeId>,
    paused_until: Option<Duration>,
    refusal: Option<Refusal>,
    outcome: Option<Result<Index, Error>>,
}

impl Errand {
    pub(super) fn new(routes: Routes, request: Request, addressee: Option<NodeId>) -> Self {
        let (sent_to, paused_until, refusal, outcome) = (None, None, None, None);
        Self { routes, request, addressee, sent_to, paused_until, refusal, outcome }
    }

    pub(super) fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    pub(super) fn finish(self) -> Result<Index, Error> {
        let stall = match self.addressee {
            Some(node) => Stall::Unreachable(self.routes.name(node)),
            None => self.routes.obstacle().unwrap_or(Stall::NoProgress),
        };
        self.outcome.unwrap_or(Err(match (self.sent_to, self.refusal) {
            (Some(_), _) => Error::OrderInDoubt,
            (None, Some(refusal)) => Error::Refused(refusal),
            (None, None) => Error::TimedOut(stall),
        }))
    }

    fn is_passing(&self, refusal: Refusal) -> bool {
        use Refusal::{ChangePending, HandingOver, NotSequencer, Overloaded};
        self.addressee.is_none()
            && matches!(refusal, NotSequencer | HandingOver | Overloaded | ChangePending)
    }
}

impl Conversation for Errand {
    fn routes(&self) -> &Routes {
        &self.routes
    }

    fn link_reset(&mut self, node: NodeId) {
        self.routes.forget(node);
        if self.sent_to == Some(node) {
            self.outcome.get_or_insert(Err(Error::OrderInDoubt));
        }
    }

    fn receive(&mut self, now: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => self.routes.learn(node, view),
            Response::Ordered(Err(refusal)) if self.is_passing(refusal) => {
                (self.sent_to, self.refusal) = (None, Some(refusal));
                self.paused_until = Some(now + RETRY);
            }
            Response::Ordered(outcome) => self.outcome = Some(outcome.map_err(Error::Refused)),
            Response::Denied(why) => self.outcome = Some(Err(Error::Denied(why))),
            _ => {}
        }
    }

    fn next_request(
        &mut self,
        now: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        self.paused_until.take_if(|until| *until <= now);
        let node = self.addressee.or(self.routes.route().map(|route| route.sequencer))?;
        self.routes.view(node).filter(|_| self.sent_to.is_none() && self.paused_until.is_none())?;
        self.sent_to = Some(node);
        Some((node, self.request.clone()))
    }

    fn deadline(&self) -> Option<Duration> {
        self.paused_until
    }
}
