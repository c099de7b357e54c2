//! Takes an operator's order to a node, and learns whether it has committed.

use std::time::Duration;

use super::{Conversation, Error, Routes, Stall};
use crate::protocol::{Index, NodeId, NodeSet, Order, Refusal, Txid};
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
    /// The entry that carries the order. Any node can say whether it commits.
    appended: Option<Txid>,
    asked: NodeSet,
    /// Those of the asked that cannot say.
    unable: NodeSet,
    outcome: Option<Result<Index, Error>>,
}

impl Errand {
    pub(super) fn new(routes: Routes, request: Request, addressee: Option<NodeId>) -> Self {
        let (sent_to, paused_until, refusal, appended, outcome) = Default::default();
        let (asked, unable) = (NodeSet::EMPTY, NodeSet::EMPTY);
        Self {
            routes,
            request,
            addressee,
            sent_to,
            paused_until,
            refusal,
            appended,
            asked,
            unable,
            outcome,
        }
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

    /// The order has done nothing.
    fn on_refusal(&mut self, now: Duration, refusal: Refusal) {
        use Refusal::{ChangePending, HandingOver, NotSequencer, Overloaded};
        let is_passing = matches!(refusal, NotSequencer | HandingOver | Overloaded | ChangePending);
        if is_passing && self.addressee.is_none() {
            (self.sent_to, self.appended, self.asked) = (None, None, NodeSet::EMPTY);
            (self.refusal, self.paused_until) = (Some(refusal), Some(now + RETRY));
        } else {
            self.outcome = Some(Err(Error::Refused(refusal)));
        }
    }
}

impl Conversation for Errand {
    fn routes(&self) -> &Routes {
        &self.routes
    }

    fn link_reset(&mut self, node: NodeId) {
        self.routes.forget(node);
        self.asked = self.asked.without(node);
        if self.sent_to == Some(node) && self.appended.is_none() {
            self.outcome.get_or_insert(Err(Error::OrderInDoubt));
        }
    }

    fn receive(&mut self, now: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => self.routes.learn(node, view),
            _ if self.is_done() => {}
            Response::Ordered(Err(refusal)) => self.on_refusal(now, refusal),
            // A waiver is no entry.
            Response::Ordered(Ok(index)) if self.request == Request::Order(Order::Waive) => {
                self.outcome = Some(Ok(index));
            }
            Response::Ordered(Ok(index)) => {
                self.appended = self.routes.view(node).map(|view| Txid { term: view.term, index });
            }
            Response::Outcome { entry, committed } if self.appended == Some(entry) => {
                match committed {
                    true => self.outcome = Some(Ok(entry.index)),
                    false => self.on_refusal(now, Refusal::NotSequencer),
                }
            }
            Response::Denied(_) if self.appended.is_some() => {
                self.unable = self.unable.with(node);
                if self.unable.includes(self.routes.linked()) {
                    self.outcome = Some(Err(Error::OrderInDoubt));
                }
            }
            Response::Denied(why) => self.outcome = Some(Err(Error::Denied(why))),
            _ => {}
        }
    }

    fn next_request(
        &mut self,
        now: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        if let Some(entry) = self.appended {
            let node = self.routes.linked().minus(self.asked).minus(self.unable).first()?;
            self.asked = self.asked.with(node);
            return Some((node, Request::Outcome(entry)));
        }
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
