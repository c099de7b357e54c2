//! Requests to chosen nodes, for work that must happen on one unbroken link to each.

use std::collections::VecDeque;
use std::time::Duration;

use super::connection::Connection;
use super::{Access, Conversation, Error, Routes, Stall};
use crate::protocol::{NodeId, NodeSet};
use crate::service::{Request, Response};

/// Nothing is retried: once a link that was used has closed, every call for its node fails.
pub(crate) struct Console {
    connection: Connection,
    desk: Desk,
    timeout: Duration,
}

struct Desk {
    routes: Routes,
    requests: VecDeque<(NodeId, Request)>,
    responses: VecDeque<(NodeId, Response)>,
    used: NodeSet,
    broken: NodeSet,
}

impl Console {
    pub(super) fn new(access: &Access, timeout: Duration) -> Result<Self, Error> {
        let desk = Desk {
            routes: access.routes(),
            requests: VecDeque::new(),
            responses: VecDeque::new(),
            used: NodeSet::EMPTY,
            broken: NodeSet::EMPTY,
        };
        Ok(Self { connection: Connection::new(access)?, desk, timeout })
    }

    pub(crate) fn send(&mut self, node: NodeId, request: Request) -> Result<(), Error> {
        self.wait_for(node, |desk| desk.routes.view(node).map(drop))?;
        self.desk.used = self.desk.used.with(node);
        self.desk.requests.push_back((node, request));
        self.idle(Duration::ZERO)
    }

    pub(crate) fn receive(&mut self, node: NodeId) -> Result<Response, Error> {
        let take = |desk: &mut Desk| {
            let place = desk.responses.iter().position(|(from, _)| *from == node)?;
            desk.responses.remove(place)
        };
        match self.wait_for(node, take)? {
            (_, Response::Denied(why)) => Err(Error::Denied(why)),
            (_, response) => Ok(response),
        }
    }

    /// Keeps the links open, for at most this long.
    pub(crate) fn idle(&mut self, length: Duration) -> Result<(), Error> {
        Ok(self.connection.turn(&mut self.desk, self.connection.now() + length)?)
    }

    /// The nodes whose links have closed since they were first used.
    pub(crate) fn broken(&self) -> NodeSet {
        self.desk.broken
    }

    fn wait_for<T>(
        &mut self,
        node: NodeId,
        mut find: impl FnMut(&mut Desk) -> Option<T>,
    ) -> Result<T, Error> {
        let give_up_at = self.connection.now().saturating_add(self.timeout);
        while !self.desk.broken.contains(node) && self.connection.now() < give_up_at {
            if let Some(found) = find(&mut self.desk) {
                return Ok(found);
            }
            self.connection.turn(&mut self.desk, give_up_at)?;
        }
        Err(Error::TimedOut(Stall::Unreachable(self.desk.routes.name(node))))
    }
}

impl Conversation for Desk {
    fn routes(&self) -> &Routes {
        &self.routes
    }

    fn link_reset(&mut self, node: NodeId) {
        self.routes.forget(node);
        self.broken = self.broken.union(self.used.intersection(NodeSet::of(node)));
    }

    fn receive(&mut self, _: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => self.routes.learn(node, view),
            response => self.responses.push_back((node, response)),
        }
    }

    fn next_request(
        &mut self,
        _: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        self.requests.pop_front().filter(|&(node, _)| !self.broken.contains(node))
    }

    fn deadline(&self) -> Option<Duration> {
        None
    }
}
