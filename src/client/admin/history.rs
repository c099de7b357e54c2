//! Reads the history of elections and rosters.

use crate::client::{Client, Error, Report, Stall};
use crate::protocol::{Index, NodeId};
use crate::service::{HistoryPage, Request, Response, Skip, UNREADABLE};

impl Client {
    /// The messages that an operator has told the application to pass over, oldest first.
    pub fn skips(&self) -> Result<Vec<Skip>, Error> {
        self.or_as_operator(Self::read_skips)
    }

    fn read_skips(&self) -> Result<Vec<Skip>, Error> {
        let (mut links, node) = (self.direct_links()?, furthest_node(&self.status()?)?);
        links.send(node, Request::Skips)?;
        match links.receive(node) {
            Ok(Response::Skips(skips)) => Ok(skips),
            // No entry is skipped while a member cannot read the request.
            Err(Error::Denied(why)) if why == UNREADABLE => Ok(Vec::new()),
            other => other.and(Err(Error::Denied(UNREADABLE.into()))),
        }
    }

    /// All that is kept, from the node that has applied most. One node is enough.
    pub fn history(&self) -> Result<HistoryPage, Error> {
        self.history_after(&self.status()?, Index::ZERO)
    }

    pub(super) fn history_after(
        &self,
        report: &Report,
        start: Index,
    ) -> Result<HistoryPage, Error> {
        let node = furthest_node(report)?;
        self.or_as_operator(|client| client.read_history(node, start))
    }

    fn read_history(&self, node: NodeId, start: Index) -> Result<HistoryPage, Error> {
        let (mut links, mut whole) = (self.direct_links()?, HistoryPage::default());
        loop {
            let after = whole.records.last().map_or(start, |record| record.index);
            links.send(node, Request::History { after })?;
            let Response::History(page) = links.receive(node)? else { continue };
            if page.records.is_empty() {
                return Ok(whole);
            }
            if after == start {
                whole.forgotten = page.forgotten;
            }
            whole.records.extend(page.records);
        }
    }
}

pub(super) fn furthest_node(report: &Report) -> Result<NodeId, Error> {
    if report.superseded {
        return Err(Error::Superseded);
    }
    let furthest = report.nodes.values().max_by_key(|status| status.applied);
    Ok(furthest.ok_or(Error::TimedOut(Stall::NoNode))?.id)
}
