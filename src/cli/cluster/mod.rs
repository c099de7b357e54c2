//! Commands that create, run, inspect and change a cluster.

pub mod access;
pub mod application;
pub mod backup;
pub mod detach;
pub mod history;
pub mod init;
pub mod key;
pub mod member;
pub mod node;
pub mod operating;
pub mod restore;
pub mod skip;
pub mod snapshot;
pub mod status;
pub mod switchover;
pub mod takeover;
mod watch;
