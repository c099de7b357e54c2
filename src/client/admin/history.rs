//! Reads the history of elections and rosters.

use crate::client::{Client, Error, Stall};
use crate::protocol::{Index, NodeId};
use crate::service::{HistoryPage, Request, Response, Skip, UNREADABLE};

impl Client {
    /// The messages that an operator has told the application to pass over, oldest first.
    pub fn skips(&self) -> Result<Vec<Skip>, Error> {
        let (mut links, node) = (self.direct_links()?, self.furthest_node()?);
        links.send(node, Request::Skips)?;
        match links.receive(node) {
            Ok(Response::Skips(skips)) => Ok(skips),
            // No entry is skipped while a member cannot read the request.
            Err(Error::Denied(why)) if why == UNREADABLE => Ok(Vec::new()),
            other => other.and(Err(Error::Denied(UNREADABLE.into()))),
        }
    }

    fn furthest_node(&self) -> Result<NodeId, Error> {
        let report = self.status()?;
        if report.superseded {
            return Err(Error::Superseded);
        }
        let furthest = report.nodes.values().max_by_key(|status| status.applied);
        Ok(furthest.ok_or(Error::TimedOut(Stall::NoNode))?.id)
    }

    /// All that is kept, from the node that has applied most. One node is enough.
    pub fn history(&self) -> Result<HistoryPage, Error> {
        let node = self.furthest_node()?;
        let (mut links, mut whole) = (self.direct_links()?, HistoryPage::default());
        loop {
            let after = whole.records.last().map_or(Index::ZERO, |record| record.index);
            links.send(node, Request::History { after })?;
            let Response::History(page) = links.receive(node)? else { continue };
            if page.records.is_empty() {
                return Ok(whole);
            }
            if after == Index::ZERO {
                whole.forgotten = page.forgotten;
            }
            whole.records.extend(page.records);
        }
    }
}
