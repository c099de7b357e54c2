//! When to send everything unanswered again, and when to hold back.

use std::time::Duration;

use bytes::Bytes;

use super::outbox::{Outbox, Slot};
use crate::service::Busy;

/// Links lose nothing, so silence is the last sign of a lost command, and it can afford to be slow.
const SHORTEST_QUIET: Duration = Duration::from_millis(200);
/// At 1 Mbit/s.
const TIME_FOR_BYTE: Duration = Duration::from_micros(8);
const MOST_QUIET_DOUBLINGS: u32 = 3;
/// The pause after a refusal runs from T/64 up to T.
const PAUSE_DOUBLINGS: u32 = 6;

#[derive(Debug, Default)]
pub(super) struct Attempts {
    outbox: Outbox,
    /// The cluster's T.
    timeout: Duration,
    number: u64,
    /// When the oldest command became the oldest, or was last sent.
    waiting_since: Duration,
    paused_until: Option<Duration>,
    /// These count since the oldest command became the oldest.
    silences: u32,
    refusals: u32,
    resent: bool,
    refused: Option<Busy>,
}

impl Attempts {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, ..Self::default() }
    }

    pub(super) fn number(&self) -> u64 {
        self.number
    }

    pub(super) fn refused(&self) -> Option<Busy> {
        self.refused
    }

    pub(super) fn has_room(&self) -> bool {
        self.outbox.has_room()
    }

    pub(super) fn push(&mut self, command: Bytes) -> Slot {
        self.outbox.push(command)
    }

    /// A processor closes a link that its replies overflow, and the same flight would do so again.
    pub(super) fn on_replies_lost(&mut self) {
        if self.outbox.awaits_answer() {
            self.outbox.narrow();
        }
    }

    fn begin(&mut self) {
        self.number += 1;
        self.resent = self.outbox.awaits_answer();
        self.outbox.rewind();
    }

    /// The roles or their links changed, so what was learnt of the old ones no longer holds.
    pub(super) fn start_afresh(&mut self) {
        self.begin();
        (self.paused_until, self.silences, self.refusals, self.refused) = (None, 0, 0, None);
    }

    /// One lost command makes a gap before each that follows it, and one attempt mends them all.
    pub(super) fn on_gap(&mut self) {
        if !self.resent {
            self.begin();
        }
    }

    pub(super) fn on_refusal(&mut self, now: Duration, attempt: u64, why: Busy) {
        if attempt != self.number {
            return;
        }
        if why != Busy::NotSequencer {
            self.outbox.narrow();
        }
        let halvings = PAUSE_DOUBLINGS.saturating_sub(self.refusals);
        self.paused_until = Some(now + self.timeout / (1 << halvings));
        self.refusals = self.refusals.saturating_add(1);
        self.refused = Some(why);
        self.begin();
    }

    pub(super) fn settle(&mut self, now: Duration, slot: Slot) {
        if self.outbox.settle(slot) {
            self.waiting_since = now;
            (self.silences, self.refusals, self.resent, self.refused) = (0, 0, false, None);
        }
    }

    /// Acts on the deadline, and says whether sending is allowed.
    pub(super) fn advance_to(&mut self, now: Duration) -> bool {
        self.paused_until.take_if(|until| *until <= now);
        if self.quiet_until().is_some_and(|until| until <= now) {
            self.silences = MOST_QUIET_DOUBLINGS.min(self.silences + 1);
            self.outbox.narrow();
            self.begin();
        }
        self.paused_until.is_none()
    }

    pub(super) fn fill(&mut self, now: Duration, batch: &mut Vec<Bytes>) {
        if !self.outbox.awaits_answer() {
            self.waiting_since = now;
        }
        self.outbox.fill(batch);
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.paused_until.or(self.quiet_until())
    }

    /// It starts at 2 T, by when a failover would have shown in the views. A copy of a long command
    /// that is still on a thin link would only hold up the rest.
    fn quiet_until(&self) -> Option<Duration> {
        let length = || SHORTEST_QUIET.max(2 * self.timeout) * (1 << self.silences);
        let carrying = || TIME_FOR_BYTE * self.outbox.excess_of_oldest() as u32;
        self.outbox.awaits_answer().then(|| self.waiting_since + length() + carrying())
    }
}
