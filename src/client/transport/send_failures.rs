//! Keeps the sends that the kernel refused in sight.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

/// A failure that has not come again for this long is over. Calls are never this far apart.
const REMEMBERED: Duration = Duration::from_secs(10);
const MOST_ADDRESSES: usize = 32;

/// The latest failure for each address, and when it came.
#[derive(Default)]
pub(super) struct SendFailures(BTreeMap<SocketAddr, (io::Error, Duration)>);

impl SendFailures {
    /// Logs the first of a run of failures to one address.
    pub(super) fn record(&mut self, now: Duration, to: SocketAddr, error: io::Error) {
        self.0.retain(|_, (_, at)| now < *at + REMEMBERED);
        if !self.0.contains_key(&to) {
            if self.0.len() == MOST_ADDRESSES {
                return;
            }
            tracing::warn!(target: super::NETWORK_LOG, %to, %error, "cannot send; still trying");
        }
        self.0.insert(to, (error, now));
    }

    pub(super) fn recent(&self, now: Duration) -> impl Iterator<Item = (SocketAddr, &io::Error)> {
        let recent = self.0.iter().filter(move |(_, (_, at))| now < *at + REMEMBERED);
        recent.map(|(&to, (error, _))| (to, error))
    }
}
