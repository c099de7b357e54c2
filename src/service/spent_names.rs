//! Remembers every expired session name for ever, in bounded space.

use serde::{Deserialize, Serialize};

/// 1 MiB. After 100,000 expired names, about one new name in ten million is wrongly refused.
const BITS: u64 = 1 << 23;
const PROBES: u64 = 6;

/// A Bloom filter: it may take a new name for a spent one, which is safe, but never the reverse.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SpentNames {
    /// Empty until a name expires.
    words: Vec<u64>,
}

impl SpentNames {
    pub(super) fn insert(&mut self, name: &str) {
        self.words.resize((BITS / 64) as usize, 0);
        probes(name).for_each(|(word, bit)| self.words[word] |= bit);
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        probes(name).all(|(word, bit)| self.words.get(word).is_some_and(|word| word & bit != 0))
    }
}

/// Snapshots hold the bits, so this hash must never change; the standard library's may.
fn probes(name: &str) -> impl Iterator<Item = (usize, u64)> {
    let mix = |hash: u64, value: u64| {
        let product = (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 29
    };
    let hash = name.bytes().fold(1, |hash, byte| mix(hash, byte.into()));
    (0..PROBES).map(move |probe| {
        let place = mix(mix(hash, probe), probe) % BITS;
        ((place / 64) as usize, 1 << (place % 64))
    })
}
