//! Lists the leases, and again at each change.

use std::time::Duration;

use crate::client::connection::Connection;
use crate::client::{Access, Conversation, Error, Routes, Stall};
use crate::protocol::{Index, NodeId};
use crate::service::leases::{LeaseList, LeaseStatus, Terms, Token};
use crate::service::{Request, Response};

/// The leases as they are, then whenever a holder or a set of contenders changes. It never ends, and
/// can be read on after [`Error::TimedOut`]. A slow reader skips to the newest list.
pub struct LeaseWatch {
    connection: Connection,
    listing: Listing,
    timeout: Duration,
    given: Option<Vec<LeaseStatus>>,
}

/// A node holds back its answer until there is a change, and is then asked again.
struct Listing {
    routes: Routes,
    name: Option<String>,
    known: Option<Index>,
    asked: Option<NodeId>,
    fresh: Option<Vec<LeaseStatus>>,
}

impl LeaseWatch {
    pub(in crate::client) fn new(
        access: &Access,
        name: Option<&str>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        name.map(|name| Terms::new(name, "anyone").check()).transpose()?;
        let (routes, name) = (access.routes(), name.map(str::to_owned));
        let listing = Listing { routes, name, known: None, asked: None, fresh: None };
        Ok(Self { connection: Connection::new(access)?, listing, timeout, given: None })
    }

    /// Waits for as long as nothing changes, but only for the timeout while it is out of touch.
    pub fn next_list(&mut self) -> Result<Vec<LeaseStatus>, Error> {
        let mut give_up_at = self.connection.now().saturating_add(self.timeout);
        loop {
            self.connection.turn(&mut self.listing, give_up_at)?;
            if let Some(list) = self.listing.fresh.take()
                && self.given.as_deref().is_none_or(|given| outline(given) != outline(&list))
            {
                return Ok(self.given.insert(list).clone());
            }
            let (now, stall) = (self.connection.now(), self.listing.routes.obstacle());
            if stall.is_none() && self.given.is_some() {
                give_up_at = now.saturating_add(self.timeout);
            } else if now >= give_up_at || stall == Some(Stall::Superseded) {
                return Err(Error::TimedOut(stall.unwrap_or(Stall::NoProgress)));
            }
        }
    }
}

/// A node answers at a change of any lease, so this tells whether it was one of those watched.
fn outline(leases: &[LeaseStatus]) -> Vec<(&str, Option<Token>, Vec<&str>)> {
    let lines = leases.iter().map(|lease| {
        let token = lease.holder.as_ref().map(|&(token, _)| token);
        (lease.name.as_str(), token, lease.waiting.iter().map(|it| it.id.as_str()).collect())
    });
    lines.collect()
}

impl Conversation for Listing {
    fn routes(&self) -> &Routes {
        &self.routes
    }

    fn superseded(&mut self) {
        self.routes.is_superseded = true;
    }

    fn link_reset(&mut self, node: NodeId) {
        self.routes.forget(node);
        self.asked.take_if(|asked| *asked == node);
    }

    fn receive(&mut self, _: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => self.routes.learn(node, view),
            Response::Leases(LeaseList { changed, leases }) => {
                self.asked.take_if(|asked| *asked == node);
                if Some(changed) > self.known {
                    (self.known, self.fresh) = (Some(changed), Some(leases));
                }
            }
            _ => {}
        }
    }

    fn next_request(
        &mut self,
        _: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        let node = self.routes.route()?.processor;
        self.routes.view(node).filter(|view| view.current && self.asked != Some(node))?;
        self.asked = Some(node);
        Some((node, Request::Leases { name: self.name.clone(), after: self.known }))
    }

    fn deadline(&self) -> Option<Duration> {
        None
    }
}
