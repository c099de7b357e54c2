//! The latest changes, for followers. Each node keeps them in memory, from its snapshot on.

use std::collections::VecDeque;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{FRAMING, Version, page};
use crate::protocol::Index;

pub const CHANGES_KEPT: usize = 65_536;
const BYTES_KEPT: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyChange {
    pub key: String,
    /// None if the key was deleted.
    pub value: Option<Bytes>,
    pub version: Version,
}

impl KeyChange {
    pub(crate) fn size(&self) -> usize {
        FRAMING + self.key.len() + self.value.as_ref().map_or(0, Bytes::len)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Changes {
    pub(super) latest: Version,
    /// Each with the version of the change before it.
    #[serde(skip)]
    kept: VecDeque<(Version, KeyChange)>,
    #[serde(skip)]
    size: usize,
}

impl Changes {
    pub(super) fn push(&mut self, change: KeyChange) {
        self.size += change.size();
        self.kept.push_back((std::mem::replace(&mut self.latest, change.version), change));
        while (self.kept.len() > CHANGES_KEPT || self.size > BYTES_KEPT)
            && let Some((_, oldest)) = self.kept.pop_front()
        {
            self.size -= oldest.size();
        }
    }

    pub(super) fn after(&self, prefix: &str, after: Index) -> Option<(Vec<KeyChange>, Index)> {
        (after >= self.kept.front().map_or(self.latest, |&(before, _)| before)).then(|| {
            let later = self.kept.range(self.kept.partition_point(|it| it.1.version <= after)..);
            let wanted = later.map(|(_, change)| change).filter(|it| it.key.starts_with(prefix));
            let (changes, is_last) = page(wanted.cloned(), KeyChange::size);
            let cut = changes.last().filter(|_| !is_last).map(|change| change.version);
            (changes, cut.unwrap_or(self.latest.max(after)))
        })
    }
}
