//! Keeps a busy node's thread awake for a moment, since waking a core takes longer than a hop.

use std::thread;
use std::time::{Duration, Instant};

/// How long it looks for work before it sleeps, if the last wait was no longer than `BRISK`.
const SPIN: Duration = Duration::from_micros(100);
const BRISK: Duration = Duration::from_micros(300);

/// A thread that has yielded is not woken ahead of others. So if it has had to wait this long for
/// its core, it only sleeps for a while.
const CROWDED: Duration = Duration::from_millis(1);
const ABSTAIN: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Idling {
    is_brisk: bool,
    abstains_until: Option<Instant>,
}

impl Idling {
    /// `poll` waits for as long as it is told, and says whether work has come.
    pub(super) fn wait<E>(
        &mut self,
        longest: Duration,
        mut poll: impl FnMut(Duration) -> Result<bool, E>,
    ) -> Result<(), E> {
        let (began, mut spun) = (Instant::now(), Duration::ZERO);
        self.abstains_until.take_if(|until| *until <= began);
        while self.is_brisk && self.abstains_until.is_none() && spun < SPIN.min(longest) {
            if poll(Duration::ZERO)? {
                return Ok(());
            }
            thread::yield_now();
            spun = began.elapsed();
            self.abstains_until = (spun >= CROWDED).then(|| began + ABSTAIN);
        }
        poll(longest.saturating_sub(spun))?;
        self.is_brisk = began.elapsed() <= BRISK;
        Ok(())
    }
}
