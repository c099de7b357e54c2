//! Private networks for tests and benchmarks: Linux namespaces, firewalls, and delay between sites.
//!
//! It needs root, `unshare`, `ip` and `nft`. The machine's own network is never touched, and no
//! namespace has a name, so nothing is left behind however the process ends.

mod forwarder;
mod namespace;
mod sites;

pub use namespace::Namespace;
pub use sites::Sites;
