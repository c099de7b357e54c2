//! Reads the history of elections and rosters.

use crate::client::{Client, Error, Stall};
use crate::protocol::Index;
use crate::service::{HistoryPage, Request, Response};

impl Client {
    /// All that is kept, from the node that has applied most. One node is enough.
    pub fn history(&self) -> Result<HistoryPage, Error> {
        let report = self.status()?;
        if report.superseded {
            return Err(Error::Superseded);
        }
        let furthest = report.nodes.values().max_by_key(|status| status.applied);
        let node = furthest.ok_or(Error::TimedOut(Stall::NoNode))?.id;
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
