//! All the keys of a cluster.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::outcomes::Outcomes;
use super::{FRAMING, KeyChange, KeyWrite, Rejection, Version, WriteOutcome, address_key, page};
use crate::protocol::Index;
use crate::service::access::Sender;
use crate::service::leases::Leases;

/// How many keys a cluster keeps.
pub const MAX_ITEMS: usize = 100_000;
/// The bytes of all its keys and values.
pub const MAX_TOTAL: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub key: String,
    pub value: Bytes,
    pub version: Version,
}

impl Item {
    fn new((key, (version, value)): (&String, &(Version, Bytes))) -> Self {
        Self { key: key.clone(), value: value.clone(), version: *version }
    }

    pub(crate) fn size(&self) -> usize {
        FRAMING + self.key.len() + self.value.len()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyValues {
    by_key: BTreeMap<String, (Version, Bytes)>,
    total: usize,
    outcomes: Outcomes,
    changes: Changes,
    /// The tokens up to here are of an earlier history, which may have granted later ones.
    spent_tokens: Index,
}

impl KeyValues {
    /// Applies the entry at `index`, where the leases stand as given.
    pub fn apply(
        &mut self,
        index: Index,
        sender: &Sender,
        write: &KeyWrite,
        leases: &Leases,
    ) -> WriteOutcome {
        self.outcomes.recall(sender, write).unwrap_or_else(|| {
            let admitted = self.admits(write, sender, leases);
            let outcome = admitted.map(|()| self.set(index, &write.key, write.value.clone()));
            self.outcomes.keep(index, (sender.clone(), write.id), outcome);
            outcome
        })
    }

    /// The entry at `index` has ended the tenure of this lease's holder.
    pub(crate) fn withdraw_address(&mut self, index: Index, lease: &str) {
        self.set(index, &address_key(lease), None);
    }

    /// For a new history, whose log starts after `index`. No holder of the old one writes or is
    /// found, and every follower must list afresh, since it may have seen writes that are lost.
    pub(crate) fn abandon(&mut self, index: Index, leases: &Leases) {
        leases.list(None).leases.iter().for_each(|lease| self.withdraw_address(index, &lease.name));
        (self.spent_tokens, self.changes.latest) = (index, index);
    }

    fn admits(&self, write: &KeyWrite, sender: &Sender, leases: &Leases) -> Result<(), Rejection> {
        let fence = write.conditions.fence.as_ref();
        if fence.is_some_and(|it| {
            it.token <= self.spent_tokens || leases.token(&it.lease) != Some(it.token)
        }) {
            return Err(Rejection::NotHolder);
        }
        // A token is no secret, and another client must not draw the holder's callers to itself.
        if write.is_address() && !fence.is_some_and(|it| leases.is_held_for(&it.lease, sender)) {
            return Err(Rejection::NotHolder);
        }
        let old = self.by_key.get(&write.key);
        let version = old.map_or(Index::ZERO, |&(version, _)| version);
        if write.conditions.if_version.is_some_and(|expected| expected != version) {
            return Err(Rejection::OtherVersion(version));
        }
        let old_size = size(&write.key, old.map(|(_, value)| value));
        let growth = size(&write.key, write.value.as_ref()).saturating_sub(old_size);
        let is_full =
            self.total + growth > MAX_TOTAL || (old.is_none() && self.by_key.len() >= MAX_ITEMS);
        // A full table must not keep a controller from being found. The leases bound the addresses.
        if is_full && growth > 0 && !write.is_address() { Err(Rejection::Full) } else { Ok(()) }
    }

    fn set(&mut self, version: Version, key: &str, value: Option<Bytes>) -> Option<Version> {
        let old = match value.clone() {
            Some(value) => self.by_key.insert(key.into(), (version, value)),
            None => Some(self.by_key.remove(key)?),
        };
        self.total += size(key, value.as_ref());
        self.total -= size(key, old.as_ref().map(|(_, value)| value));
        self.changes.push(KeyChange { key: key.into(), value, version });
        Some(version)
    }

    pub fn get(&self, key: &str) -> Option<Item> {
        self.by_key.get_key_value(key).map(Item::new)
    }

    /// A page of the keys that begin with `prefix` and follow `after`, and whether it is the last.
    pub fn list(&self, prefix: &str, after: Option<&str>) -> (Vec<Item>, bool) {
        let start = after.filter(|&after| after >= prefix).map_or(Included(prefix), Excluded);
        let later = self.by_key.range::<str, _>((start, Unbounded));
        page(later.take_while(|(key, _)| key.starts_with(prefix)).map(Item::new), Item::size)
    }

    /// A page of the changes after an index, and the index up to which it holds them all. None if
    /// they are no longer kept.
    pub fn changes(&self, prefix: &str, after: Index) -> Option<(Vec<KeyChange>, Index)> {
        self.changes.after(prefix, after)
    }

    /// The version of the latest change of any key.
    pub fn changed(&self) -> Version {
        self.changes.latest
    }

    /// Whether the log has held a write, which no node of release 0.1.0 can read past.
    pub fn is_in_use(&self) -> bool {
        !self.outcomes.is_empty()
    }
}

fn size(key: &str, value: Option<&Bytes>) -> usize {
    value.map_or(0, |value| key.len() + value.len())
}
