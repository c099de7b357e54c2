//! A node's HTTP routes. `docs/http.md` is the guide.
//!
//! They run on a thread of their own. Health and metrics read the latest [`Sample`] that the node
//! left for them; all else goes through an ordinary client of the cluster, with the caller's rights.

mod delegate;
mod keys;
mod leases;
mod messages;
mod metrics;
mod probes;
mod problem;
mod queries;
mod routes;
mod sample;
mod shared;
mod tokens;

pub use routes::Gateway;
pub use sample::Sample;
