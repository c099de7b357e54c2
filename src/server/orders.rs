//! Takes an operator's orders, and tells whether each has committed.

use super::admission::Barred;
use super::{Driver, Error, World};
use crate::protocol::{Order, Txid};
use crate::service::Response;
use crate::wire::LinkId;

impl<W: World> Driver<W> {
    pub(super) fn on_order(&mut self, link: LinkId, order: Order) -> Result<(), Error> {
        let barred = self.give_order(order.clone())?;
        if barred != Some(Barred::TooLong) {
            tracing::info!(?order, "an operator gave an order");
        }
        self.answer_order(link, barred);
        Ok(())
    }

    pub(super) fn answer_order(&mut self, link: LinkId, barred: Option<Barred>) {
        let outcome = match barred {
            None => Ok(self.node.log().last().index),
            Some(Barred::ByCore(refusal)) => Err(refusal),
            Some(Barred::TooLong) => return self.deny(link, "a name, site or address is too long"),
        };
        self.respond(link, &Response::Ordered(outcome));
    }

    pub(super) fn tell_outcomes(&mut self) {
        for (link, entry) in std::mem::take(&mut self.clients.awaited) {
            match self.has_committed(entry) {
                Some(committed) => self.respond(link, &Response::Outcome { entry, committed }),
                None => drop(self.clients.awaited.insert(link, entry)),
            }
        }
    }

    /// None while it still may, or if this node's log no longer reaches back to it.
    fn has_committed(&self, entry: Txid) -> Option<bool> {
        let (log, applied) = (self.node.log(), self.node.log().checkpoint().last);
        if entry.index > applied.index {
            (entry.term < applied.term).then_some(false)
        } else if entry.term == applied.term {
            Some(true)
        } else {
            log.txid(entry.index).map(|held| held == entry)
        }
    }
}
