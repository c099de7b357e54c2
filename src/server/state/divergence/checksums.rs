//! What the running checksum of replies and outputs was at recent entries.

use std::collections::VecDeque;

use crate::protocol::Index;
use crate::service::Digest;

/// Nodes that are far apart still share the entries that are multiples of this.
const STRIDE: u64 = 256;
const STRIDES_KEPT: usize = 4096;
const ENTRIES_KEPT: usize = 4096;

pub(super) type Sample = (Index, Digest);

#[derive(Debug, Default)]
pub(super) struct Checksums {
    strides: VecDeque<Sample>,
    entries: VecDeque<Sample>,
}

impl Checksums {
    pub(super) fn push(&mut self, index: Index, checksum: Digest) {
        let keep = |samples: &mut VecDeque<Sample>, most| {
            if samples.len() == most {
                samples.pop_front();
            }
            samples.push_back((index, checksum));
        };
        keep(&mut self.entries, ENTRIES_KEPT);
        if index.0.is_multiple_of(STRIDE) {
            keep(&mut self.strides, STRIDES_KEPT);
        }
    }

    pub(super) fn last_index(&self) -> Index {
        self.entries.back().map_or(Index::ZERO, |&(index, _)| index)
    }

    pub(super) fn at(&self, index: Index) -> Option<Digest> {
        self.at_or_before(index).filter(|&(at, _)| at == index).map(|(_, checksum)| checksum)
    }

    /// The latest that is known at or before `index`.
    pub(super) fn at_or_before(&self, index: Index) -> Option<Sample> {
        [&self.entries, &self.strides].into_iter().find_map(|samples| {
            Some(samples[samples.partition_point(|&(at, _)| at <= index).checked_sub(1)?])
        })
    }

    pub(super) fn latest(&self) -> Vec<Sample> {
        self.strides.back().into_iter().chain(self.entries.back()).copied().collect()
    }

    pub(super) fn all(&self) -> Vec<Sample> {
        self.strides.iter().chain(&self.entries).copied().collect()
    }
}
