//! Values by number, so that a long run says each thing once.

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Serialize, Serializer};

pub type Id = u32;

/// It serialises as an array, in which each value stands at its [`Id`].
pub struct Table<T>(HashMap<T, Id>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + Hash> Table<T> {
    pub fn id(&mut self, value: T) -> Id {
        let next = self.0.len() as Id;
        *self.0.entry(value).or_insert(next)
    }
}

impl Table<String> {
    pub fn text(&mut self, text: &str) -> Id {
        self.0.get(text).copied().unwrap_or_else(|| self.id(text.into()))
    }
}

impl<T: Serialize> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut values: Vec<_> = self.0.iter().collect();
        values.sort_unstable_by_key(|&(_, id)| id);
        serializer.collect_seq(values.into_iter().map(|(value, _)| value))
    }
}
