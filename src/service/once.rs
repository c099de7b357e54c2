//! Applies a message once for its idempotency key, and keeps the reply for retries.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Failure;
use super::sealed_keys::{Commit, SealedKeys};
use crate::protocol::Index;

/// How long a key is kept after its message commits, by the log's clock, which is never fast.
pub const KEY_LIFETIME: Duration = Duration::from_secs(600);

/// With this many in the table, they are sealed. If they cannot be, new keys are refused: to forget
/// one early would let a retry commit twice.
pub const MAX_KEYS: usize = 100_000;

/// Likewise, with this many bytes of replies.
const REPLY_BUDGET: usize = 16 << 20;

/// The first halves of the SHA-256 of the key and of the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyedRequest {
    pub key: [u8; 16],
    pub message: [u8; 16],
}

impl KeyedRequest {
    /// The same request, under a key that no other named client can come by.
    pub(super) fn of(self, client: &str) -> Self {
        let both = [&self.key, client.as_bytes()].concat();
        let digest = ring::digest::digest(&ring::digest::SHA256, &both);
        Self { key: *digest.as_ref().first_chunk().expect("a digest is 32 bytes"), ..self }
    }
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
    /// None until [`super::Internal::AllowSealedKeys`], since release 0.1.0 refuses where this would
    /// apply. An image has it in a section of its own.
    #[serde(skip)]
    pub(super) sealed: Option<SealedKeys>,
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
        self.sealed.iter_mut().for_each(|sealed| sealed.advance_to(now));
    }

    /// Early enough that the entry which allows it commits before the table is full.
    pub(super) fn should_allow_sealing(&self) -> bool {
        self.sealed.is_none()
            && (self.kept.len() >= MAX_KEYS / 2 || self.reply_bytes >= REPLY_BUDGET / 2)
    }

    pub(super) fn allow_sealing(&mut self) {
        self.sealed.get_or_insert_default();
    }

    /// Says whether the table can take a new key.
    fn make_room(&mut self) -> bool {
        if self.kept.len() < MAX_KEYS && self.reply_bytes < REPLY_BUDGET {
            return true;
        }
        let Some(sealed) = self.sealed.as_mut().filter(|it| it.has_room()) else { return false };
        let commits = self.expiries.drain(..).map(|(ends, key)| {
            let Kept { message, index, ref reply } = self.kept[&key];
            Commit { request: KeyedRequest { key, message }, index, reply, ends }
        });
        sealed.seal(commits.collect());
        (self.kept, self.reply_bytes) = Default::default();
        true
    }

    /// Calls `apply` only if the key is new.
    pub(super) fn submit(
        &mut self,
        index: Index,
        now: Duration,
        request @ KeyedRequest { key, message }: KeyedRequest,
        apply: impl FnOnce() -> Result<Bytes, Failure>,
    ) -> Result<KeyedOutcome, Failure> {
        let earlier = match self.kept.get(&key) {
            Some(kept) if kept.message != message => Some(KeyedOutcome::OtherMessage),
            Some(kept) => {
                Some(KeyedOutcome::Committed { index: kept.index, reply: kept.reply.clone() })
            }
            None => self.sealed.as_ref().and_then(|sealed| sealed.find(now, request)),
        };
        if let Some(outcome) = earlier.or_else(|| (!self.make_room()).then_some(KeyedOutcome::Full))
        {
            return Ok(outcome);
        }
        let reply = apply()?;
        self.reply_bytes += reply.len();
        self.kept.insert(key, Kept { message, index, reply: reply.clone() });
        self.expiries.push_back((now + KEY_LIFETIME, key));
        Ok(KeyedOutcome::Committed { index, reply })
    }
}
