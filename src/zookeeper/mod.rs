//! Registers a node with a ZooKeeper ensemble, and mirrors the roles there. `docs/zookeeper.md` is
//! the guide.
//!
//! All of it runs on one thread, behind two bounded queues, and the node waits for none of it.

mod bridge;
mod connection;
mod mirror;
mod registration;
mod roles;
mod tree;

pub use bridge::{Bridge, Bulletin, News, Office};
pub use connection::Login;
pub use registration::{Registration, Seal};
