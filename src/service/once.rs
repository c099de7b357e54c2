//! Applies a message once for its idempotency key, and keeps the reply for retries.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Failure;
use crate::protocol::Index;

/// How long a key is kept after its message commits, by the log's clock, which is never fast.
pub const KEY_LIFETIME: Duration = Duration::from_secs(600);

/// With this many kept, new keys are refused. To forget one early would let a retry commit twice.
pub const MAX_KEYS: usize = 100_000;

/// Likewise, with this many bytes of replies.
const REPLY_BUDGET: usize = 16 << 20;

/// The first halves of the SHA-256 of the key and of the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyedRequest {
    pub key: [u8; 16],
    pub message: [u8; 16],
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyedOutcome {
    /// Now or earlier: a retry gets the same index and reply.
    Committed { index: Index, reply: Bytes },
    /// The key has been used for another message.
    OtherMessage,
    /// There is no room for a new key until some expire.
    Full,
    /// The cluster is a stage, which takes messages from its upstream alone.
    FedByUpstream,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Keys {
    kept: BTreeMap<[u8; 16], Kept>,
    /// When each expires, soonest first.
    expiries: VecDeque<(Duration, [u8; 16])>,
    reply_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Kept {
    message: [u8; 16],
    index: Index,
    reply: Bytes,
}

impl Keys {
    pub(super) fn advance_to(&mut self, now: Duration) {
        while let Some((_, key)) = self.expiries.pop_front_if(|(end, _)| *end < now) {
            self.reply_bytes -= self.kept.remove(&key).map_or(0, |kept| kept.reply.len());
        }
    }

    /// Calls `apply` only if the key is new.
    pub(super) fn submit(
        &mut self,
        index: Index,
        now: Duration,
        KeyedRequest { key, message }: KeyedRequest,
        apply: impl FnOnce() -> Result<Bytes, Failure>,
    ) -> Result<KeyedOutcome, Failure> {
        Ok(match self.kept.get(&key) {
            Some(kept) if kept.message != message => KeyedOutcome::OtherMessage,
            Some(kept) => KeyedOutcome::Committed { index: kept.index, reply: kept.reply.clone() },
            None if self.kept.len() >= MAX_KEYS || self.reply_bytes >= REPLY_BUDGET => {
                KeyedOutcome::Full
            }
            None => {
                let reply = apply()?;
                self.reply_bytes += reply.len();
                self.kept.insert(key, Kept { message, index, reply: reply.clone() });
                self.expiries.push_back((now + KEY_LIFETIME, key));
                KeyedOutcome::Committed { index, reply }
            }
        })
    }
}
