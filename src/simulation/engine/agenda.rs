//! Virtual time: what happens next, and clocks that disagree on when.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::simulation::Dice;

const SLOT_BITS: u32 = 26;

/// Events at one moment come in the order that they were added.
pub struct Agenda<E> {
    now: Duration,
    /// The nanosecond, the order of adding and the slot, in one number so that it compares fast.
    /// Events stay put, so that the heap moves little.
    due: BinaryHeap<Reverse<u128>>,
    slots: Vec<Option<E>>,
    free: Vec<usize>,
    added: u64,
}

impl<E> Agenda<E> {
    pub fn new() -> Self {
        let (slots, free) = (Vec::new(), Vec::new());
        Self { now: Duration::ZERO, due: BinaryHeap::new(), slots, free, added: 0 }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn at(&mut self, time: Duration, event: E) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(event);
        self.added += 1;
        let nanos = time.max(self.now).as_nanos().min(u64::MAX.into());
        self.due.push(Reverse(nanos << 64 | u128::from(self.added) << SLOT_BITS | slot as u128));
    }

    pub fn after(&mut self, delay: Duration, event: E) {
        self.at(self.now + delay, event);
    }

    /// Moves time on to the next event.
    pub fn next(&mut self) -> Option<E> {
        let Reverse(key) = self.due.pop()?;
        let slot = key as usize & ((1 << SLOT_BITS) - 1);
        self.now = Duration::from_nanos((key >> 64) as u64);
        self.free.push(slot);
        self.slots[slot].take()
    }
}

/// A process's own clock, which starts at zero and runs fast or slow.
#[derive(Clone, Copy)]
pub struct OwnClock {
    born: Duration,
    /// Its microseconds to a thousand true ones.
    rate: u64,
}

impl OwnClock {
    /// `drift` is the most that it may be off, in thousandths. Half of all clocks are off by that.
    pub fn new(born: Duration, drift: u32, dice: &mut Dice) -> Self {
        let drift = u64::from(drift.min(999));
        let between = dice.below(2 * drift + 1);
        Self { born, rate: 1000 - drift + dice.pick(&[0, between, between, 2 * drift]) }
    }

    pub fn read(self, now: Duration) -> Duration {
        Duration::from_micros((now - self.born).as_micros() as u64 * self.rate / 1000)
    }

    /// The first true time at which it reads `own` or more.
    pub fn when(self, own: Duration) -> Duration {
        let micros = own.as_nanos().div_ceil(1000).min(1 << 50) as u64;
        self.born + Duration::from_micros((micros * 1000).div_ceil(self.rate))
    }
}
