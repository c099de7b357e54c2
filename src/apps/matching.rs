//! The second stage of an exchange: turns orders into trades.

use bytes::Bytes;

use super::book::{Book, Resting};
use super::row::{Order, Row, reply};
use crate::service::{Application, Failure, Image, Outputs};

/// Matches LOBSTER rows by price and time, and outputs `trade,RESTING_ID,SIZE,PRICE` for each fill.
#[derive(Clone, Debug, Default)]
pub struct Matching(Book);

impl Matching {
    fn take(&mut self, row: Row, outputs: &mut Outputs) {
        let book = &mut self.0;
        let on_fill =
            |Resting { id, size, price }| outputs.push(format!("trade,{id},{size},{price}"));
        match row {
            Row::New(order) => {
                // Risk passes a used id only once its order has ended, whatever this book thinks.
                book.remove(order.id);
                let size = book.trade(order, on_fill);
                if size > 0 {
                    book.rest(Order { size, ..order });
                }
            }
            Row::Reduce { id, size } => book.reduce(id, size),
            Row::Delete(id) => book.remove(id),
            Row::Execution(order) => {
                book.trade(Order { side: order.side.opposite(), ..order }, on_fill);
            }
            Row::Other => {}
        }
    }
}

impl Application for Matching {
    fn is_quick(&self) -> bool {
        true
    }

    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        Ok(reply(Row::read(message).map(|row| self.take(row, outputs))))
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(postcard::to_stdvec(&self.0)?.into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.0 = postcard::from_bytes(image)?;
        Ok(())
    }
}
