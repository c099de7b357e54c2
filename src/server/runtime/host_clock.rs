//! The real node's [`Clock`].

use std::time::{Duration, Instant, SystemTime};

use crate::protocol::Time;
use crate::server::Clock;

/// Deadlines are on a clock that no time daemon slews, so that only the holder's clock counts
/// against a lease's drift bound. Stamps follow the slewed one, and so stay near the true time.
pub(super) struct HostClock {
    started: Instant,
    unslewed_start: Duration,
    wall_start: Duration,
}

impl HostClock {
    pub(super) fn start() -> Self {
        let wall_start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { started: Instant::now(), unslewed_start: unslewed(), wall_start }
    }

    pub(super) fn now(&self) -> Duration {
        unslewed().saturating_sub(self.unslewed_start)
    }

    pub(super) fn read(&self) -> Clock {
        let (now, wall) = (self.now(), self.wall_start + self.started.elapsed());
        // Whole microseconds are taken from whole ones, so that the stamp never goes back.
        let epoch = wall.as_micros().saturating_sub(now.as_micros());
        Clock { now, epoch: Time(epoch as u64) }
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn unslewed() -> Duration {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicRaw);
    now.try_into().expect("the time since boot is not negative")
}

/// On macOS, `Instant` is never slewed.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn unslewed() -> Duration {
    static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}
