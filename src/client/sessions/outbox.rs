//! A connection's unanswered commands, in the order in which they are sent and answered.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::protocol::Entry;

/// Sizes are in [`Entry::weight`], as the sequencer's own limits are.
const CAPACITY: usize = 8 << 20;
const MOST_SLOTS: usize = 1 << 16;
/// Below the sequencer's backlog, so that a lone client is never refused.
const WIDEST_WINDOW: usize = 3 << 20;
/// Less than this in flight says nothing of what the cluster can take.
const SMALL_FLIGHT: usize = 32 << 10;
const BATCH: usize = 64 << 10;

/// Names a command for as long as it is unanswered.
pub(super) type Slot = u64;

#[derive(Debug)]
pub(super) struct Outbox {
    /// `None` is an answered command behind an unanswered one.
    slots: VecDeque<Option<Bytes>>,
    first: Slot,
    /// The first that the present attempt has not sent.
    unsent: Slot,
    held: usize,
    in_flight: usize,
    window: usize,
}

fn weight(command: &Bytes) -> usize {
    Entry::OVERHEAD + command.len()
}

impl Default for Outbox {
    fn default() -> Self {
        let slots = VecDeque::new();
        Self { slots, first: 0, unsent: 0, held: 0, in_flight: 0, window: WIDEST_WINDOW }
    }
}

impl Outbox {
    pub(super) fn has_room(&self) -> bool {
        self.held < CAPACITY && self.slots.len() < MOST_SLOTS
    }

    pub(super) fn awaits_answer(&self) -> bool {
        self.in_flight > 0
    }

    /// How far the oldest command is from being small.
    pub(super) fn excess_of_oldest(&self) -> usize {
        self.slots.front().and_then(Option::as_ref).map_or(0, weight).saturating_sub(SMALL_FLIGHT)
    }

    pub(super) fn push(&mut self, command: Bytes) -> Slot {
        self.held += weight(&command);
        self.slots.push_back(Some(command));
        self.first + self.slots.len() as u64 - 1
    }

    /// Drops an unanswered command, and says whether it was the oldest.
    pub(super) fn settle(&mut self, slot: Slot) -> bool {
        let command = self.slots[(slot - self.first) as usize].take().expect("settled only once");
        self.held -= weight(&command);
        if slot < self.unsent {
            self.in_flight -= weight(&command);
        }
        self.window = WIDEST_WINDOW.min(self.window + weight(&command) / 4);
        let was_oldest = slot == self.first;
        while self.slots.pop_front_if(|slot| slot.is_none()).is_some() {
            self.first += 1;
        }
        self.unsent = self.unsent.max(self.first);
        was_oldest
    }

    /// Counts everything unanswered as unsent.
    pub(super) fn rewind(&mut self) {
        (self.unsent, self.in_flight) = (self.first, 0);
    }

    /// Halves what was in flight, down to one command if it must. The window grows back by a
    /// quarter in each round trip.
    pub(super) fn narrow(&mut self) {
        self.window = self.window.min(self.in_flight.max(SMALL_FLIGHT)).div_ceil(2);
    }

    /// Adds to `batch` what the window allows. One command may pass it.
    pub(super) fn fill(&mut self, batch: &mut Vec<Bytes>) {
        let limit = self.window.min(self.in_flight + BATCH);
        while self.in_flight < limit
            && let Some(slot) = self.slots.get((self.unsent - self.first) as usize)
        {
            self.unsent += 1;
            self.in_flight += slot.as_ref().map_or(0, weight);
            batch.extend(slot.clone());
        }
    }
}
