//! What all requests share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde_json::Value;

use super::Sample;
use super::tokens::Tokens;
use crate::client::Client;

/// How many requests may wait for the cluster at once. The other connections are left for probes.
pub(super) const MOST_WAITING: usize = 192;

pub(super) struct Shared {
    pub(super) tokens: Tokens,
    pub(super) sample: Mutex<Arc<Sample>>,
    /// Only for the status. Whatever needs a token goes through a delegate.
    pub(super) surveyor: Client,
    /// The latest status document, and when it was made.
    pub(super) survey: Arc<tokio::sync::Mutex<Option<(Instant, Value)>>>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    pub(super) fn sample(&self) -> Arc<Sample> {
        lock(&self.sample).clone()
    }
}
