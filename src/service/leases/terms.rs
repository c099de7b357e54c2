//! What a contender asks for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The longest lease name, in bytes.
pub const MAX_LEASE_NAME: usize = 128;
/// The longest contender id, in bytes. Any host name fits.
pub const MAX_CONTENDER_ID: usize = 64;
pub const MIN_TTL: Duration = Duration::from_millis(100);
pub const MAX_TTL: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Terms {
    pub lease: String,
    /// Carries the fault count from one process to the next. It need not be unique.
    pub id: String,
    /// How long the cluster waits after a renewal before it drops the contender.
    pub ttl: Duration,
    /// The higher wins, when progress and faults are equal.
    pub priority: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadTerms {
    #[error("a lease name is 1 to {MAX_LEASE_NAME} bytes, with no control character")]
    Name,
    #[error("a contender's id is 1 to {MAX_CONTENDER_ID} bytes, with no control character")]
    Id,
    #[error("a ttl is from 100ms to 1h")]
    Ttl,
}

impl Terms {
    /// With a ttl of 5 s and priority 0.
    pub fn new(lease: impl Into<String>, id: impl Into<String>) -> Self {
        Self { lease: lease.into(), id: id.into(), ttl: Duration::from_secs(5), priority: 0 }
    }

    pub fn check(&self) -> Result<(), BadTerms> {
        let fits =
            |text: &str, most| (1..=most).contains(&text.len()) && !text.contains(char::is_control);
        fits(&self.lease, MAX_LEASE_NAME).then_some(()).ok_or(BadTerms::Name)?;
        fits(&self.id, MAX_CONTENDER_ID).then_some(()).ok_or(BadTerms::Id)?;
        (MIN_TTL..=MAX_TTL).contains(&self.ttl).then_some(()).ok_or(BadTerms::Ttl)
    }
}
