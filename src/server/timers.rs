//! The deadlines of the core's named timers.

use std::time::Duration;

use crate::protocol::Timer;

/// A list is quickest here: there are a few dozen at the most, and most are set again before due.
#[derive(Debug, Default)]
pub(super) struct Timers(Vec<(Timer, Duration)>);

impl Timers {
    pub(super) fn set(&mut self, timer: Timer, deadline: Duration) {
        match self.0.iter_mut().find(|(known, _)| *known == timer) {
            Some((_, old)) => *old = deadline,
            None => self.0.push((timer, deadline)),
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        self.0.iter().map(|&(_, deadline)| deadline).min()
    }

    /// Removes the timer that is most overdue.
    pub(super) fn take_due(&mut self, now: Duration) -> Option<Timer> {
        let due = self.0.iter().enumerate().filter(|(_, (_, deadline))| *deadline <= now);
        let (at, _) = due.min_by_key(|(_, (_, deadline))| *deadline)?;
        Some(self.0.swap_remove(at).0)
    }
}
