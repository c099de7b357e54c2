//! Reads and changes who the clients are. It needs the node key.

use super::history::furthest_node;
use crate::client::{Client, Error};
use crate::protocol::Index;
use crate::service::access::{AccessChange, AccessTable};
use crate::service::{Request, Response, UNREADABLE};

impl Client {
    /// From the node that has applied most. One node is enough.
    pub(crate) fn access_table(&self) -> Result<AccessTable, Error> {
        let (mut links, node) = (self.direct_links()?, furthest_node(&self.status()?)?);
        links.send(node, Request::ListAccess)?;
        match links.receive(node) {
            Ok(Response::Access(table)) => Ok(table),
            // Nothing is granted while a member cannot read the request.
            Err(Error::Denied(why)) if why == UNREADABLE => Ok(AccessTable::default()),
            other => other.and(Err(Error::Denied(UNREADABLE.into()))),
        }
    }

    /// It returns as [`Self::order`] does.
    pub(crate) fn change_access(&self, change: AccessChange) -> Result<Index, Error> {
        self.send_order(Request::ChangeAccess(change), None)
    }
}
