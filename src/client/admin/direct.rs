//! Requests to chosen nodes, for work that must happen on one unbroken link to each.

use std::collections::VecDeque;
use std::time::Duration;

use crate::client::transport::{Connection, HasRoom, Outgoing, after};
use crate::client::{Client, Conversation, Error, Routes, Stall, boot_time};
use crate::protocol::{NodeId, NodeSet};
use crate::service::{Request, Response};

/// Nothing is retried: once a link that was used has closed, every call for its node fails.
pub(crate) struct DirectLinks {
    connection: Connection,
    queues: Queues,
    timeout: Duration,
}

#[derive(Default)]
struct Queues {
    routes: Routes,
    requests: VecDeque<(NodeId, Request)>,
    responses: VecDeque<(NodeId, Response)>,
    used: NodeSet,
    broken: NodeSet,
}

impl Client {
    pub(crate) fn direct_links(&self) -> Result<DirectLinks, Error> {
        let queues = Queues { routes: self.access().routes(), ..Queues::default() };
        Ok(DirectLinks {
            connection: Connection::new(self.access())?,
            queues,
            timeout: self.timeout(),
        })
    }
}

impl DirectLinks {
    pub(crate) fn send(&mut self, node: NodeId, request: Request) -> Result<(), Error> {
        self.wait_for(node, |queues| queues.routes.view(node).map(drop))?;
        self.queues.used = self.queues.used.with(node);
        self.queues.requests.push_back((node, request));
        self.idle(Duration::ZERO)
    }

    pub(crate) fn receive(&mut self, node: NodeId) -> Result<Response, Error> {
        let take = |queues: &mut Queues| {
            let place = queues.responses.iter().position(|(from, _)| *from == node)?;
            queues.responses.remove(place)
        };
        match self.wait_for(node, take)? {
            (_, Response::Denied(why)) => Err(Error::Denied(why)),
            (_, response) => Ok(response),
        }
    }

    /// Keeps the links open, for at most this long.
    pub(crate) fn idle(&mut self, length: Duration) -> Result<(), Error> {
        Ok(self.connection.turn(&mut self.queues, after(length))?)
    }

    /// The nodes whose links have closed since they were first used.
    pub(crate) fn broken(&self) -> NodeSet {
        self.queues.broken
    }

    fn wait_for<T>(
        &mut self,
        node: NodeId,
        mut find: impl FnMut(&mut Queues) -> Option<T>,
    ) -> Result<T, Error> {
        let give_up_at = after(self.timeout);
        while !self.queues.broken.contains(node) && boot_time() < give_up_at {
            self.queues.routes.forbidden().map_or(Ok(()), Err)?;
            if let Some(found) = find(&mut self.queues) {
                return Ok(found);
            }
            self.connection.turn(&mut self.queues, give_up_at)?;
        }
        Err(Error::TimedOut(Stall::Unreachable(self.queues.routes.name(node))))
    }
}

impl Conversation for Queues {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn on_link_reset(&mut self, node: NodeId) {
        self.broken = self.broken.union(self.used.intersection(NodeSet::of(node)));
    }

    fn on_response(&mut self, _: Duration, node: NodeId, response: Response) {
        self.responses.push_back((node, response));
    }

    fn next_request(&mut self, _: Duration, _: HasRoom) -> Option<Outgoing> {
        self.requests.pop_front().filter(|&(node, _)| !self.broken.contains(node))
    }
}
