//! Commands that use a cluster: messages, outputs, queries, leases and keys.

pub mod elect;
pub mod kv;
pub mod leases;
pub mod load;
pub mod query;
pub mod submit;
pub mod tail;
