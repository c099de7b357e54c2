//! Takes an operator's order to a node, and learns whether it has committed.

use std::time::Duration;

use crate::client::transport::{Connection, HasRoom, Outgoing, after};
use crate::client::{Client, Conversation, Error, Routes, Stall, boot_time};
use crate::protocol::{Index, NodeId, NodeSet, Order, Refusal, Txid};
use crate::service::{Request, Response};

const RETRY: Duration = Duration::from_millis(50);

impl Client {
    /// Gives an order to the node `to`, or else to the sequencer. It returns once the order has
    /// committed, at or before the index returned. After [`Error::Refused`] it never will.
    pub fn order(&self, order: Order, to: Option<NodeId>) -> Result<Index, Error> {
        self.send_order(Request::Order(order), to)
    }

    /// Keeps no more outputs for this stage. It returns as [`Self::order`] does.
    pub fn detach(&self, stage: &str) -> Result<Index, Error> {
        self.send_order(Request::Detach(stage.into()), None)
    }

    pub(super) fn send_order(
        &self,
        request: Request,
        addressee: Option<NodeId>,
    ) -> Result<Index, Error> {
        let (mut connection, give_up_at) = (Connection::new(self.access())?, after(self.timeout()));
        let (routes, attempt) = (self.access().routes(), Attempt::default());
        let mut order = OrderState {
            routes,
            request,
            addressee,
            attempt,
            unable: NodeSet::EMPTY,
            outcome: None,
        };
        while order.outcome.is_none() && boot_time() < give_up_at {
            connection.turn(&mut order, give_up_at)?;
        }
        order.finish()
    }
}

/// Orders have no session, so one is sent again only when it is known to have done nothing.
struct OrderState {
    routes: Routes,
    request: Request,
    /// None means whoever is the sequencer.
    addressee: Option<NodeId>,
    attempt: Attempt,
    /// Those of the asked that cannot say.
    unable: NodeSet,
    outcome: Option<Result<Index, Error>>,
}

/// How far the present attempt has got.
#[derive(Default)]
struct Attempt {
    /// Why the last attempt did nothing.
    refusal: Option<Refusal>,
    paused_until: Option<Duration>,
    sent_to: Option<NodeId>,
    /// The entry that carries the order. Any node can say whether it commits.
    appended: Option<Txid>,
    asked: NodeSet,
}

impl OrderState {
    fn finish(self) -> Result<Index, Error> {
        let stall = match self.addressee {
            Some(node) => Stall::Unreachable(self.routes.name(node)),
            None => self.routes.obstacle().unwrap_or(Stall::NoProgress),
        };
        self.outcome.unwrap_or(Err(match (self.attempt.sent_to, self.attempt.refusal) {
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
            let (refusal, paused_until) = (Some(refusal), Some(now + RETRY));
            self.attempt = Attempt { refusal, paused_until, ..Attempt::default() };
        } else {
            self.outcome = Some(Err(Error::Refused(refusal)));
        }
    }
}

impl Conversation for OrderState {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn on_link_reset(&mut self, node: NodeId) {
        self.attempt.asked = self.attempt.asked.without(node);
        if self.attempt.sent_to == Some(node) && self.attempt.appended.is_none() {
            self.outcome.get_or_insert(Err(Error::OrderInDoubt));
        }
    }

    fn on_response(&mut self, now: Duration, node: NodeId, response: Response) {
        match response {
            _ if self.outcome.is_some() => {}
            Response::Ordered(Err(refusal)) => self.on_refusal(now, refusal),
            // A waiver is no entry.
            Response::Ordered(Ok(index)) if self.request == Request::Order(Order::Waive) => {
                self.outcome = Some(Ok(index));
            }
            Response::Ordered(Ok(index)) => {
                self.attempt.appended =
                    self.routes.view(node).map(|view| Txid { term: view.term, index });
            }
            Response::Outcome { entry, committed } if self.attempt.appended == Some(entry) => {
                match committed {
                    true => self.outcome = Some(Ok(entry.index)),
                    false => self.on_refusal(now, Refusal::NotSequencer),
                }
            }
            Response::Denied(_) if self.attempt.appended.is_some() => {
                self.unable = self.unable.with(node);
                if self.unable.includes(self.routes.linked()) {
                    self.outcome = Some(Err(Error::OrderInDoubt));
                }
            }
            Response::Denied(why) => self.outcome = Some(Err(Error::Denied(why))),
            _ => {}
        }
    }

    fn next_request(&mut self, now: Duration, _: HasRoom) -> Option<Outgoing> {
        if let Some(entry) = self.attempt.appended {
            let node = self.routes.linked().minus(self.attempt.asked).minus(self.unable).first()?;
            self.attempt.asked = self.attempt.asked.with(node);
            return Some((node, Request::Outcome(entry)));
        }
        self.attempt.paused_until.take_if(|until| *until <= now);
        let node = self.addressee.or(self.routes.route().map(|route| route.sequencer))?;
        self.routes
            .view(node)
            .filter(|_| self.attempt.sent_to.is_none() && self.attempt.paused_until.is_none())?;
        self.attempt.sent_to = Some(node);
        Some((node, self.request.clone()))
    }

    fn deadline(&self) -> Option<Duration> {
        self.attempt.paused_until
    }
}
