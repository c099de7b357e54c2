//! Rebuilds one lost segment of a group from the others, so that it costs no round trip.
//!
//! The sender follows each group with the XOR of its segments, as their frames hold them.

use super::frame::{Grouped, Parity};

/// The most segments in a group.
pub const GROUP: u8 = 10;

/// Consecutive segments, as far as they have been sent or have come.
#[derive(Default)]
pub struct Group {
    first: u64,
    /// A bit for each of those.
    members: u16,
    sum: Vec<u8>,
}

impl Group {
    /// The place that this segment would have, in this group or else in a new one.
    pub fn place_for(&self, number: u64) -> u8 {
        if number == self.first + u64::from(self.count()) { self.count() } else { 0 }
    }

    pub fn count(&self) -> u8 {
        self.members.count_ones() as u8
    }

    /// A segment of a later group ends this one.
    pub fn add(&mut self, number: u64, Grouped { place, bytes }: Grouped) {
        let Some(first) = number.checked_sub(place.into()).filter(|_| place < GROUP) else {
            return;
        };
        if first > self.first || self.members == 0 {
            *self = Self { first, ..Self::default() };
        }
        if first == self.first && self.members & 1 << place == 0 {
            self.members |= 1 << place;
            self.mix(bytes);
        }
    }

    fn mix(&mut self, bytes: &[u8]) {
        self.sum.resize(self.sum.len().max(bytes.len()), 0);
        self.sum.iter_mut().zip(bytes).for_each(|(sum, byte)| *sum ^= byte);
    }

    pub fn parity(&self) -> Parity<'_> {
        Parity { first: self.first, count: self.count(), sum: &self.sum }
    }

    /// The number and the bytes of the group's lost segment, if there is just one.
    pub fn rebuild(&mut self, Parity { first, count, sum }: Parity) -> Option<(u64, Vec<u8>)> {
        let mut group = if first >= self.first { std::mem::take(self) } else { return None };
        if group.first != first {
            group = Self::default();
        }
        let lost = group.members ^ ((1 << count.min(GROUP)) - 1);
        if !lost.is_power_of_two() || group.count() + 1 != count {
            return None;
        }
        group.mix(sum);
        Some((first + u64::from(lost.ilog2()), group.sum))
    }
}
