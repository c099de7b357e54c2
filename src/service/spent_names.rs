//! Remembers the names of the sessions that expired last, in bounded space.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A name is refused until at least this many others have expired after it.
pub const SPENT_NAMES_KEPT: usize = 100_000;

/// 1 MiB.
const BITS: u64 = 1 << 23;
const PROBES: u64 = 6;

/// How long the filter outlives the change to [`Recent`], if it is so full that it refuses new names.
const OVERFULL_KEPT: Duration = Duration::from_secs(24 * 3600);

/// It starts as a Bloom filter, which never forgets and so fills up. Every node must refuse the same
/// names, so only an entry of the log makes it [age](Self::begin_ageing).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SpentNames {
    /// The filter. Empty until a name expires.
    words: Vec<u64>,
    /// An image of format 2 has it after the rest of the state.
    #[serde(skip)]
    pub(super) recent: Option<Recent>,
}

/// The hashes of two generations of names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Recent {
    newer: BTreeSet<u64>,
    older: Arc<BTreeSet<u64>>,
    filter_ends: Option<Duration>,
}

impl SpentNames {
    pub(super) fn insert(&mut self, name: &str) {
        let Some(Recent { newer, older, .. }) = &mut self.recent else {
            self.words.resize((BITS / 64) as usize, 0);
            return probes(hash(name)).for_each(|(word, bit)| self.words[word] |= bit);
        };
        newer.insert(hash(name));
        if newer.len() == SPENT_NAMES_KEPT {
            (*older, self.words) = (Arc::new(std::mem::take(newer)), Vec::new());
        }
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        let hash = hash(name);
        let is_set = |(word, bit)| self.words.get(word).is_some_and(|word: &u64| word & bit != 0);
        let is_in = |it: &Recent| it.newer.contains(&hash) || it.older.contains(&hash);
        self.recent.as_ref().is_some_and(is_in) || probes(hash).all(is_set)
    }

    pub(super) fn should_age(&self) -> bool {
        self.recent.is_none() && !self.words.is_empty()
    }

    /// The filter stands for the older generation.
    pub(super) fn begin_ageing(&mut self, now: Duration) {
        let bits_set: u64 = self.words.iter().map(|word| u64::from(word.count_ones())).sum();
        let filter_ends =
            (bits_set > PROBES * SPENT_NAMES_KEPT as u64).then(|| now + OVERFULL_KEPT);
        self.recent.get_or_insert(Recent { filter_ends, ..Recent::default() });
    }

    pub(super) fn advance_to(&mut self, now: Duration) {
        if self.recent.as_mut().and_then(|it| it.filter_ends.take_if(|end| *end <= now)).is_some() {
            self.words = Vec::new();
        }
    }
}

/// Snapshots hold what comes of this, so it must never change; the standard library's hash may.
fn hash(name: &str) -> u64 {
    name.bytes().fold(1, |hash, byte| mix(hash, byte.into()))
}

fn mix(hash: u64, value: u64) -> u64 {
    let product = (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 29
}

fn probes(hash: u64) -> impl Iterator<Item = (usize, u64)> {
    (0..PROBES).map(move |probe| {
        let place = mix(mix(hash, probe), probe) % BITS;
        ((place / 64) as usize, 1 << (place % 64))
    })
}
