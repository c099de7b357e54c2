//! One symbol's book, and who is told what happens in it.

use std::collections::BTreeMap;
use std::fmt::Arguments;

use serde::{Deserialize, Serialize};

use super::book::{Book, Resting};
use super::row::{Order, OrderId, Row};
use crate::service::Outputs;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Market {
    pub(super) book: Book,
    /// Of the resting orders that members sent.
    pub(super) owners: BTreeMap<OrderId, String>,
}

/// Writes the outputs of one row.
pub(super) struct Publisher<'a> {
    pub(super) outputs: &'a mut Outputs,
    pub(super) symbol: Option<&'a str>,
}

impl Publisher<'_> {
    fn trade(&mut self, Resting { id, size, price }: Resting) {
        match self.symbol {
            Some(symbol) => self.outputs.set_topic(format!("trades/{symbol}/")),
            None => self.outputs.set_topic_outside_checksum("trades/"),
        }
        self.push(format_args!("trade,{id},{size},{price}"));
    }

    pub(super) fn report(&mut self, member: Option<&str>, report: Arguments) {
        if let Some(member) = member {
            self.outputs.set_topic(format!("reports/{member}/"));
            self.push(report);
        }
    }

    fn push(&mut self, output: Arguments) {
        match self.symbol {
            Some(symbol) => self.outputs.push(format!("{output},{symbol}")),
            None => self.outputs.push(std::fmt::format(output)),
        }
    }
}

impl Market {
    /// `member` is the row's sender, unless that is the shared client.
    pub(super) fn take(
        &mut self,
        row: Row,
        member: Option<&str>,
        to: &mut Publisher,
    ) -> Result<(), String> {
        match row {
            Row::New(order @ Order { id, size, price, .. }) => {
                // Risk passes a used id only once its order has ended, whatever this book thinks.
                self.cancel(id, u64::MAX, member, to)?;
                to.report(member, format_args!("accepted,{id},{size},{price}"));
                let size = self.trade(order, member, to);
                if size > 0 {
                    self.book.rest(Order { size, ..order });
                    self.owners.extend(member.map(|member| (id, member.to_owned())));
                }
            }
            Row::Reduce { id, size } => self.cancel(id, size, member, to)?,
            Row::Delete(id) => self.cancel(id, u64::MAX, member, to)?,
            Row::Execution(order) => {
                self.trade(Order { side: order.side.opposite(), ..order }, member, to);
            }
            Row::Other => {}
        }
        Ok(())
    }

    fn trade(&mut self, order: Order, member: Option<&str>, to: &mut Publisher) -> u64 {
        self.book.trade(order, |fill @ Resting { id, size, price }, is_done| {
            to.trade(fill);
            let owner = self.owners.get(&id).map(String::as_str);
            to.report(owner, format_args!("fill,{id},{size},{price}"));
            to.report(member, format_args!("fill,{},{size},{price}", order.id));
            if is_done {
                self.owners.remove(&id);
            }
        })
    }

    fn cancel(
        &mut self,
        id: OrderId,
        size: u64,
        member: Option<&str>,
        to: &mut Publisher,
    ) -> Result<(), String> {
        let Some(left) = self.book.left_of(id) else { return Ok(()) };
        let owner = self.owners.get(&id).map(String::as_str);
        if member.is_some() && member != owner {
            return Err(format!("order {id} is another member's"));
        }
        to.report(owner, format_args!("cancelled,{id},{}", size.min(left)));
        self.book.reduce(id, size);
        if size >= left {
            self.owners.remove(&id);
        }
        Ok(())
    }
}
