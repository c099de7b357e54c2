//! Counts and times what the node does, by the clock reading that each turn has anyway.

use std::time::Duration;

use crate::protocol::{Entries, Event, Fault};
use crate::server::{Context, DiskDone};
use crate::service::Meters;

#[derive(Debug, Default)]
pub struct Metering {
    meters: Meters,
    flush_began: Duration,
}

impl Metering {
    pub fn meters(&self) -> Meters {
        self.meters
    }

    pub fn on_flush(&mut self, now: Duration) {
        self.flush_began = now;
    }

    pub fn on_disk_done(&mut self, now: Duration, done: &DiskDone) {
        if matches!(done, DiskDone::Flushed { .. }) {
            self.meters.flushes.add(now.saturating_sub(self.flush_began).as_micros() as u64);
        }
    }

    pub fn count_relayed(&mut self, is_credential: bool) {
        self.meters.credentials_relayed += u64::from(is_credential);
    }

    pub fn count_lost_session(&mut self) {
        self.meters.zookeeper_sessions_lost += 1;
    }

    pub fn count(&mut self, event: &Event) {
        match event {
            Event::Elected { .. } => self.meters.elections_won += 1,
            Event::SteppedDown { .. } => self.meters.steps_down += 1,
            Event::Roster { .. } => self.meters.rosters_appended += 1,
            Event::Fault(Fault::Dropped) => self.meters.drops += 1,
            Event::Fault(Fault::SlowFlush) => self.meters.slow_flushes += 1,
            _ => {}
        }
    }

    /// Only the node that stamped an entry can time it.
    pub fn time_commits(&mut self, cx: &Context, entries: &Entries) {
        if cx.is_sequencer() {
            let (term, now) = (cx.node().term(), cx.clock().wall());
            for entry in entries.iter().filter(|entry| entry.term == term) {
                self.meters.commits.add(now.since(entry.time));
            }
        }
    }
}
