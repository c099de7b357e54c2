//! The `symbols` setting of `risk` and `matching`.

use std::collections::BTreeSet;

use serde::Deserialize;

const LONGEST: usize = 32;

/// With any listed, each row names one in a seventh field.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeSet<String>")]
pub(super) struct Symbols(BTreeSet<String>);

impl Symbols {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn find(&self, symbol: &str) -> Option<&str> {
        self.0.get(symbol).map(String::as_str)
    }
}

impl TryFrom<BTreeSet<String>> for Symbols {
    type Error = String;

    fn try_from(symbols: BTreeSet<String>) -> Result<Self, String> {
        let is_sound = |symbol: &str| {
            (1..=LONGEST).contains(&symbol.len())
                && symbol.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
        };
        match symbols.iter().find(|symbol| !is_sound(symbol)) {
            Some(bad) => Err(format!(
                "the symbol {bad:?} is not 1 to {LONGEST} letters, digits, dots, `_` and `-`"
            )),
            None => Ok(Self(symbols)),
        }
    }
}
