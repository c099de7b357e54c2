//! The table as anyone may read it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Token;
use crate::protocol::Index;

/// It tells who held each lease a moment ago, and so gives nobody the right to act.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseList {
    /// See [`super::Leases::changed`].
    pub changed: Index,
    /// Those with a contender, by name.
    pub leases: Vec<LeaseStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseStatus {
    pub name: String,
    pub holder: Option<(Token, ContenderStatus)>,
    /// The best first.
    pub waiting: Vec<ContenderStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContenderStatus {
    pub id: String,
    pub ttl: Duration,
    pub progress: u64,
    pub faults: u32,
    pub priority: i64,
}
