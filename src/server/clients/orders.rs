//! Takes an operator's orders, and tells whether each has committed.

use std::collections::BTreeMap;

use crate::protocol::{Log, Order, Refusal, Txid};
use crate::server::Context;
use crate::server::admission::Barred;
use crate::service::Response;
use crate::wire::LinkId;

/// The entry whose outcome each link has asked for.
#[derive(Debug, Default)]
pub(super) struct Orders(BTreeMap<LinkId, Txid>);

impl Orders {
    pub(super) fn await_outcome(&mut self, link: LinkId, entry: Txid) {
        self.0.insert(link, entry);
    }

    pub(super) fn end(&mut self, link: LinkId) {
        self.0.remove(&link);
    }

    pub(super) fn tell_outcomes(&mut self, cx: &mut Context) {
        self.0.retain(|&link, &mut entry| {
            let Some(committed) = has_committed(cx.log(), entry) else { return true };
            cx.respond(link, &Response::Outcome { entry, committed });
            false
        });
    }
}

pub(super) fn give(cx: &mut Context, link: LinkId, order: Order) {
    let outcome = cx.give_order(order.clone());
    if outcome != Err(Barred::TooLong) {
        tracing::info!(?order, "an operator gave an order");
    }
    answer_order(cx, link, outcome);
}

pub fn answer_order(cx: &mut Context, link: LinkId, outcome: Result<(), Barred>) {
    let outcome = match outcome {
        Ok(()) => Ok(cx.log().last().index),
        Err(Barred::ByCore(refusal)) => Err(refusal),
        Err(Barred::Busy(_)) => Err(Refusal::Overloaded),
        Err(Barred::TooLong) => return cx.deny(link, "a name, site or address is too long"),
    };
    cx.respond(link, &Response::Ordered(outcome));
}

/// None while it still may, or if this node's log no longer reaches back to it.
fn has_committed(log: &Log, entry: Txid) -> Option<bool> {
    let applied = log.checkpoint().last;
    if entry.index > applied.index {
        (entry.term < applied.term).then_some(false)
    } else if entry.term == applied.term {
        Some(true)
    } else {
        log.txid(entry.index).map(|held| held == entry)
    }
}
