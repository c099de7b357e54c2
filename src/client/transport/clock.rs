//! The clock by which a client times everything, and by which a holder gives up.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

#[cfg(any(target_os = "linux", target_os = "android"))]
const CLOCK: ClockId = ClockId::Boottime;
/// On macOS this one goes on during sleep.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const CLOCK: ClockId = ClockId::Monotonic;

/// The time since boot. Unlike `Instant` it counts time suspended, and processes can compare it.
/// Setting the date does not move it.
pub fn boot_time() -> Duration {
    clock_gettime(CLOCK).try_into().expect("the time since boot is not negative")
}

/// The [`boot_time`] at which a wait of this length ends.
pub fn after(length: Duration) -> Duration {
    boot_time().saturating_add(length)
}
