//! This node's recent faults, which lower its rank.

use std::time::Duration;

use super::{ArchiveJob, Clock, Driver, Job, World};
use crate::protocol::Time;
use crate::service::FaultWindow;
use crate::storage::RunState;

/// A node with this many is ranked last anyway.
const MOST: usize = 256;

#[derive(Debug)]
pub(super) struct Faults {
    /// Oldest first.
    times: Vec<Time>,
    changed: bool,
    pub(super) storing: bool,
}

impl Faults {
    pub(super) fn resume(state: RunState, clock: Clock) -> Self {
        // A fault dated ahead, by a clock that was since set back, would count for too long.
        let times = state.faults.into_iter().map(|time| time.min(clock.wall())).collect();
        let mut faults = Self { times, changed: true, storing: false };
        if !state.stopped_cleanly {
            faults.add(clock);
        }
        faults
    }

    pub(super) fn add(&mut self, clock: Clock) {
        self.times.push(clock.wall());
        self.times.drain(..self.times.len().saturating_sub(MOST));
        self.changed = true;
    }

    pub(super) fn count(&self) -> u32 {
        self.times.len() as u32
    }

    pub(super) fn run_state(&self, stopped_cleanly: bool) -> RunState {
        RunState { faults: self.times.clone(), stopped_cleanly }
    }
}

impl<W: World> Driver<W> {
    /// Forgets those that no longer count.
    pub(super) fn count_faults(&mut self) -> u32 {
        if !self.faults.times.is_empty() {
            let followers = self.node.roster().members.len().saturating_sub(1);
            let recovery_time = self.setup.settings.recovery_time;
            let window = FaultWindow::new(recovery_time, self.setup.fault_growth, followers);
            let now = self.clock.wall();
            let age = |time| Duration::from_micros(now.since(time));
            self.faults.times.retain(|&time| window.counts(age(time)));
        }
        self.faults.count()
    }

    pub(super) fn store_faults(&mut self) {
        if self.faults.changed && !self.faults.storing {
            (self.faults.changed, self.faults.storing) = (false, true);
            self.world
                .submit(Job::Archive(ArchiveJob::StoreRunState(self.faults.run_state(false))));
        }
    }
}
