//! Publishes a contender's address in each of its tenures.

use std::time::Duration;

use bytes::Bytes;

use crate::protocol::Index;
use crate::service::kv::{BadKey, Conditions, KeyWrite, WriteId, address_key};
use crate::service::leases::Token;

const REPEAT_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Publisher {
    /// The write, but for its id and its token.
    wanted: Option<KeyWrite>,
    /// The token under which that was last begun.
    begun: Option<Token>,
    /// With when it is next sent. There is one at a time, so an old address never overtakes a new.
    unanswered: Option<(KeyWrite, Duration)>,
    writes: u64,
}

impl Publisher {
    pub(super) fn set(&mut self, lease: &str, address: &str) -> Result<(), BadKey> {
        let write = KeyWrite {
            id: WriteId::default(),
            // Only its own tenure can repeat it, which does no harm.
            after: Index::MAX,
            key: address_key(lease),
            value: Some(Bytes::copy_from_slice(address.as_bytes())),
            conditions: Conditions::fenced(lease, Index::ZERO),
        };
        write.check()?;
        (self.wanted, self.begun) = (Some(write), None);
        Ok(())
    }

    pub(super) fn next_write(&mut self, now: Duration, token: Option<Token>) -> Option<KeyWrite> {
        if let Some(token) = token.filter(|_| self.unanswered.is_none() && self.begun != token) {
            let mut write = self.wanted.clone()?;
            (self.writes, self.begun) = (self.writes + 1, Some(token));
            write.id = (u128::from(token.0) << 64 | u128::from(self.writes)).to_be_bytes();
            write.conditions.fence.iter_mut().for_each(|fence| fence.token = token);
            self.unanswered = Some((write, now));
        }
        let (write, send_at) = self.unanswered.as_mut().filter(|(_, at)| *at <= now)?;
        *send_at = now + REPEAT_EVERY;
        Some(write.clone())
    }

    pub(super) fn on_written(&mut self, id: WriteId) {
        self.unanswered.take_if(|(write, _)| write.id == id);
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.unanswered.as_ref().map(|&(_, send_at)| send_at)
    }
}
