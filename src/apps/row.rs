//! One row of order flow in the LOBSTER message format: time, type, id, size, price, side.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::symbols::Symbols;

pub(super) type OrderId = i64;

/// In 1/10,000 dollar.
pub(super) type Price = u64;

/// How much of a bad field a reply quotes.
const QUOTED: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Side {
    Buy,
    Sell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Order {
    pub(super) id: OrderId,
    pub(super) size: u64,
    pub(super) price: Price,
    pub(super) side: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Row {
    New(Order),
    Reduce {
        id: OrderId,
        size: u64,
    },
    Delete(OrderId),
    /// The order is the resting one that was executed.
    Execution(Order),
    /// A hidden execution, an auction or a halt.
    Other,
}

impl Side {
    pub(super) fn opposite(self) -> Self {
        match self {
            Self::Buy => Self::Sell,
            Self::Sell => Self::Buy,
        }
    }
}

impl Row {
    /// Also gives its symbol, if any are listed.
    pub(super) fn read<'a>(
        message: &[u8],
        symbols: &'a Symbols,
    ) -> Result<(Self, Option<&'a str>), String> {
        // The lossy way is much the slower, even where it changes nothing.
        let text =
            str::from_utf8(message).map_or_else(|_| String::from_utf8_lossy(message), Into::into);
        if symbols.is_empty() {
            return Ok((Self::of(fields(&text, "")?)?, None));
        }
        let [row @ .., symbol] = fields::<7>(&text, ", symbol")?;
        let unlisted = || format!("the symbol {} is not listed", quote(symbol));
        Ok((Self::of(row)?, Some(symbols.find(symbol).ok_or_else(unlisted)?)))
    }

    fn of([time, kind, id, size, price, side]: [&str; 6]) -> Result<Self, String> {
        if !is_seconds(time) {
            return Err(format!(
                "the time {} is not seconds after midnight, so this is no order",
                quote(time)
            ));
        }
        let (kind, id) = (whole("type", kind)?, whole("order id", id)?);
        let (size, price) = (whole("size", size)?, whole("price", price)?);
        let side = match whole("side", side)? {
            1 => Side::Buy,
            -1 => Side::Sell,
            other => return Err(format!("the side {other} is neither 1 (buy) nor -1 (sell)")),
        };
        let (size, price) = (|| positive("size", size), || positive("price", price));
        Ok(match kind {
            1 => Self::New(Order { id, size: size()?, price: price()?, side }),
            2 => Self::Reduce { id, size: size()? },
            3 => Self::Delete(id),
            4 => Self::Execution(Order { id, size: size()?, price: price()?, side }),
            5..=7 => Self::Other,
            _ => return Err(format!("the type {kind} is not one of 1 to 7")),
        })
    }
}

/// The reply to a row: `ok`, or `rejected: REASON`.
pub(super) fn reply(outcome: Result<(), String>) -> Bytes {
    outcome.map_or_else(|why| format!("rejected: {why}").into(), |()| Bytes::from_static(b"ok"))
}

/// A comma comes last, since beside any other separator it is a decimal mark.
fn fields<'a, const N: usize>(text: &'a str, more: &str) -> Result<[&'a str; N], String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let bit =
        |byte| u8::from(byte == b';') | u8::from(byte == b'\t') << 1 | u8::from(byte == b'|') << 2;
    let found = text.bytes().fold(0, |found, byte| found | bit(byte));
    let separator =
        [b';', b'\t', b'|'].into_iter().find(|&it| found & bit(it) != 0).unwrap_or(b',');
    // A spreadsheet pads every row to the width of the widest.
    let text = text.trim_end_matches([char::from(separator), ' ']);
    let (mut fields, mut count, mut rest) = ([""; N], 0, Some(text));
    while let Some(text) = rest {
        let mut is_quoted = false;
        let end = text.bytes().position(|byte| {
            is_quoted ^= byte == b'"';
            byte == separator && !is_quoted
        });
        if let Some(slot) = fields.get_mut(count) {
            *slot = bare(&text[..end.unwrap_or(text.len())]);
        }
        (count, rest) = (count + 1, end.map(|end| &text[end + 1..]));
    }
    (count == N).then_some(fields).ok_or_else(|| {
        format!(
            "a row has {N} fields (time, type, order id, size, price, side{more}), and this has {count}"
        )
    })
}

/// Without the spaces and the quotes around it.
fn bare(field: &str) -> &str {
    if let [b'#'..=b'~', .., b'#'..=b'~'] | [b'#'..=b'~'] = field.as_bytes() {
        return field;
    }
    let field = field.trim();
    field.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map_or(field, str::trim)
}

fn is_seconds(field: &str) -> bool {
    let digits = field.bytes().take_while(u8::is_ascii_digit).count();
    match &field.as_bytes()[digits..] {
        [] => digits > 0,
        [b'.' | b',', fraction @ ..] => digits > 0 && fraction.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// `18.0` is how data frames write 18. Any other mark could be a decimal or a thousands mark.
fn whole(name: &str, field: &str) -> Result<i64, String> {
    // The only negative number in the format, as spreadsheets can write it.
    let field = if matches!(field, "\u{2212}1" | "(1)" | "1-") { "-1" } else { field };
    field.strip_suffix(".0").unwrap_or(field).parse().map_err(|_| {
        let unit = if name == "price" { " of 1/10,000 dollar" } else { "" };
        format!(
            "the {name} {} is not a whole number{unit} in at most 18 plain digits",
            quote(field)
        )
    })
}

fn positive(name: &str, value: i64) -> Result<u64, String> {
    let checked = u64::try_from(value).ok().filter(|&value| value > 0);
    checked.ok_or_else(|| format!("the {name} {value} is not above 0"))
}

/// Not `{:?}`, whose escapes change with the compiler, and replicas must give the same reply.
fn quote(field: &str) -> String {
    let plain = |c: char| if c.is_control() { '?' } else { c };
    format!("\"{}\"", field.chars().take(QUOTED).map(plain).collect::<String>())
}
