//! Keys and values, beside the leases. `docs/keys.md` is the guide.

mod changes;
mod outcomes;
mod table;
mod write;

pub use changes::KeyChange;
pub use table::{Item, MAX_ITEMS, MAX_TOTAL};
pub use write::{
    BadKey, Conditions, Fence, MAX_ADDRESS, MAX_KEY, MAX_VALUE, Rejection, Version, address_key,
};

#[doc(hidden)]
pub use self::{
    changes::CHANGES_KEPT,
    outcomes::OUTCOMES_KEPT,
    table::KeyValues,
    write::{KeyWrite, WriteId, WriteOutcome, check_key, check_prefix},
};

/// A page of items or changes ends with the one that takes it past this many bytes.
const PAGE: usize = 256 << 10;

/// No less than an item or a change takes in a message, besides its key and value.
const FRAMING: usize = 24;

/// Also says whether that is all of them.
fn page<T>(all: impl Iterator<Item = T>, size: impl Fn(&T) -> usize) -> (Vec<T>, bool) {
    let (mut all, mut page, mut total) = (all.peekable(), Vec::new(), 0);
    while let Some(next) = all.next_if(|_| total < PAGE) {
        total += size(&next);
        page.push(next);
    }
    let is_last = all.peek().is_none();
    (page, is_last)
}
