//! Commands that use a cluster: messages, outputs and leases.

pub mod elect;
pub mod leases;
pub mod load;
pub mod submit;
pub mod tail;
