//! Counts and times what the node does, by the clock reading that each turn has anyway.

use std::time::Duration;

use super::{Driver, World};
use crate::protocol::{Entry, Event, Fault};
use crate::service::Meters;

#[derive(Debug, Default)]
pub(super) struct Metering {
    pub(super) meters: Meters,
    pub(super) flush_began: Duration,
}

impl Metering {
    pub(super) fn flush_ended(&mut self, now: Duration) {
        self.meters.flushes.add(now.saturating_sub(self.flush_began).as_micros() as u64);
    }

    pub(super) fn count(&mut self, event: &Event) {
        match event {
            Event::Elected { .. } => self.meters.elections_won += 1,
            Event::SteppedDown { .. } => self.meters.steps_down += 1,
            Event::Roster { .. } => self.meters.rosters_appended += 1,
            Event::Fault(Fault::Dropped) => self.meters.drops += 1,
            Event::Fault(Fault::SlowFlush) => self.meters.slow_flushes += 1,
            _ => {}
        }
    }
}

impl<W: World> Driver<W> {
    /// Only the node that stamped an entry can time it.
    pub(super) fn time_commits(&mut self, entries: &[Entry]) {
        if self.is_sequencer() {
            let (term, now) = (self.node.term(), self.clock.wall());
            for entry in entries.iter().filter(|entry| entry.term == term) {
                self.metering.meters.commits.add(now.since(entry.time));
            }
        }
    }
}
