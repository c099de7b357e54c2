//! Contends for leases, and lists them. `docs/controllers.md` is the guide.

mod clock;
mod contending;
mod handle;
mod holder;
mod watch;

pub use clock::boot_time;
pub use contending::Contending;
pub use handle::{Change, Lease};
pub use holder::{DRIFT_PERCENT, Grant, Holder};
pub use watch::LeaseWatch;
