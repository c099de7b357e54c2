//! The second stage of an exchange: turns orders into trades.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;

use super::market::{Market, Publisher};
use super::row::{Row, Side, reply};
use super::symbols::Symbols;
use crate::service::access::DEFAULT_CLIENT;
use crate::service::{Application, Failure, Image, Outputs};

const QUERIES: &str = "matching answers `best`, or `best SYMBOL` if its settings list symbols";

/// Matches LOBSTER rows by price and time, and outputs `trade,RESTING_ID,SIZE,PRICE` for each fill.
/// A named client also gets reports on its own orders.
#[derive(Clone, Debug, Default)]
pub struct Matching {
    settings: Settings,
    /// For rows that have no symbol.
    sole: Market,
    by_symbol: BTreeMap<String, Market>,
}

/// Release 0.1.0 ignored them all, so unknown ones are not refused.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Settings {
    symbols: Symbols,
}

impl Application for Matching {
    fn is_quick(&self) -> bool {
        true
    }

    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        let member = outputs.sender().filter(|&name| name != DEFAULT_CLIENT).map(str::to_owned);
        let (member, mut to) = (member.as_deref(), Publisher { outputs, symbol: None });
        let outcome = Row::read(message, &self.settings.symbols).and_then(|(row, symbol)| {
            let market = match symbol {
                Some(symbol) => self.by_symbol.entry(symbol.into()).or_default(),
                None => &mut self.sole,
            };
            to.symbol = symbol;
            market.take(row, member, &mut to)
        });
        Ok(reply(outcome.inspect_err(|why| to.report(member, format_args!("rejected,{why}")))))
    }

    fn query(&self, query: &[u8]) -> Result<Bytes, Failure> {
        let words: Vec<_> = str::from_utf8(query).unwrap_or_default().split_whitespace().collect();
        let market = match words[..] {
            ["best"] if self.settings.symbols.is_empty() => Some(&self.sole),
            ["best", symbol] if self.settings.symbols.find(symbol).is_some() => {
                self.by_symbol.get(symbol)
            }
            _ => return Err(QUERIES.into()),
        };
        let level = |side| match market.and_then(|market| market.book.best(side)) {
            Some((price, size)) => format!("{size},{price}"),
            None => ",".into(),
        };
        Ok(format!("bid,{},ask,{}", level(Side::Buy), level(Side::Sell)).into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        let image = match self.sole.owners.is_empty() && self.by_symbol.is_empty() {
            true => postcard::to_stdvec(&self.sole.book)?,
            false => postcard::to_stdvec(&(&self.sole, &self.by_symbol))?,
        };
        Ok(image.into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        let (book, rest) = postcard::take_from_bytes(image)?;
        let (owners, by_symbol) =
            if rest.is_empty() { Default::default() } else { postcard::from_bytes(rest)? };
        (self.sole, self.by_symbol) = (Market { book, owners }, by_symbol);
        Ok(())
    }

    fn configure(&mut self, settings: &str) -> Result<(), Failure> {
        let settings: serde_json::Value = serde_json::from_str(settings)?;
        self.settings = serde_json::from_value(settings)
            .map_err(|error| format!("{error}; matching takes symbols, a list of names"))?;
        Ok(())
    }
}
