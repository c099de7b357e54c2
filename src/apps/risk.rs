//! The first stage of an exchange: passes on the orders that are within the limits.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;

use super::row::{Order, OrderId, Row, reply};
use super::symbols::Symbols;
use crate::service::{Application, Failure, Image, Outputs};

const PRICE_UNITS_PER_DOLLAR: u128 = 10_000;

/// Outputs each LOBSTER row unchanged, or replies `rejected: REASON` and outputs nothing.
#[derive(Clone, Debug, Default)]
pub struct Risk {
    limits: Limits,
    /// What is left of each order, going by the rows passed.
    open: BTreeMap<OrderId, u64>,
}

/// For one order.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Limits {
    max_shares: u64,
    max_dollars: u64,
    symbols: Symbols,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_shares: 100_000, max_dollars: 100_000_000, symbols: Symbols::default() }
    }
}

impl Limits {
    fn check(&self, Order { size, price, .. }: Order) -> Result<(), String> {
        let Self { max_shares, max_dollars, .. } = *self;
        let worth = (u128::from(size) * u128::from(price)).div_ceil(PRICE_UNITS_PER_DOLLAR);
        if size > max_shares {
            Err(format!("{size} shares is over the limit of {max_shares} an order"))
        } else if worth > max_dollars.into() {
            Err(format!("${worth} is over the limit of ${max_dollars} an order"))
        } else {
            Ok(())
        }
    }
}

impl Risk {
    fn admit(&mut self, row: Row) -> Result<(), String> {
        match row {
            Row::New(order) if self.open.contains_key(&order.id) => {
                return Err(format!("order {} is still open", order.id));
            }
            Row::New(order) => {
                self.limits.check(order)?;
                self.open.insert(order.id, order.size);
            }
            // Matching trades it as an order of its own, so the limits hold for it too.
            Row::Execution(order) => {
                self.limits.check(order)?;
                self.reduce(order.id, order.size);
            }
            Row::Reduce { id, size } => self.reduce(id, size),
            Row::Delete(id) => self.reduce(id, u64::MAX),
            Row::Other => {}
        }
        Ok(())
    }

    fn reduce(&mut self, id: OrderId, size: u64) {
        match self.open.get_mut(&id) {
            Some(left) if *left > size => *left -= size,
            _ => drop(self.open.remove(&id)),
        }
    }
}

impl Application for Risk {
    fn is_quick(&self) -> bool {
        true
    }

    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        let row = Row::read(message, &self.limits.symbols).map(|(row, _)| row);
        let admitted = row.and_then(|row| self.admit(row));
        Ok(reply(admitted.map(|()| outputs.push(message))))
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(postcard::to_stdvec(&self.open)?.into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.open = postcard::from_bytes(image)?;
        Ok(())
    }

    fn configure(&mut self, settings: &str) -> Result<(), Failure> {
        // By way of a value, so that no error gives a column in text that the user never saw.
        let settings: serde_json::Value = serde_json::from_str(settings)?;
        self.limits = serde_json::from_value(settings).map_err(|error| {
            format!(
                "{error}; risk takes max_shares and max_dollars, each a whole number, and symbols"
            )
        })?;
        Ok(())
    }
}
