//! Contends for leases, and lists them. `docs/controllers.md` is the guide.

mod address;
mod contender;
mod holder;
mod lease;
mod renewal;
mod watch;

pub use contender::Contender;
pub use holder::{DRIFT_PERCENT, Grant, Holder};
pub use lease::{Change, Lease};
pub use renewal::Renewed;
pub use watch::LeaseWatch;
