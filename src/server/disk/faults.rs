//! This node's recent faults, which lower its rank.

use std::time::Duration;

use crate::protocol::Time;
use crate::server::{ArchiveJob, Clock, Context};
use crate::service::FaultWindow;
use crate::storage::RunState;

/// A node with this many is ranked last anyway.
const MOST: usize = 256;

#[derive(Debug)]
pub(super) struct Faults {
    /// Oldest first.
    times: Vec<Time>,
    changed: bool,
    storing: bool,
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

    pub(super) fn forget_old(&mut self, cx: &Context) {
        if !self.times.is_empty() {
            let (setup, followers) =
                (cx.setup(), cx.node().roster().members.len().saturating_sub(1));
            let window =
                FaultWindow::new(setup.settings.recovery_time, setup.fault_growth, followers);
            let now = cx.clock().wall();
            self.times.retain(|&time| window.counts(Duration::from_micros(now.since(time))));
        }
    }

    pub(super) fn store(&mut self, cx: &mut Context) {
        if self.changed && !self.storing {
            (self.changed, self.storing) = (false, true);
            cx.submit(self.job(false));
        }
    }

    pub(super) fn on_stored(&mut self) {
        self.storing = false;
    }

    pub(super) fn finish_stop(&self, cx: &mut Context) {
        cx.submit(self.job(true));
    }

    fn job(&self, stopped_cleanly: bool) -> ArchiveJob {
        ArchiveJob::StoreRunState(RunState { faults: self.times.clone(), stopped_cleanly })
    }
}
