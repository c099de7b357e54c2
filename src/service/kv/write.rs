//! What a writer asks, and what it is told.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{MAX_ITEMS, MAX_TOTAL, OUTCOMES_KEPT};
use crate::protocol::Index;
use crate::service::leases::{BadTerms, Terms, Token};

/// The longest key, in bytes.
pub const MAX_KEY: usize = 512;
/// The longest value, in bytes.
pub const MAX_VALUE: usize = 64 << 10;
/// The longest value of an [`address_key`], in bytes.
pub const MAX_ADDRESS: usize = 1024;

const ADDRESSES: &str = "_address/";

/// The index of the entry that wrote a value. It never repeats, even after the key is deleted.
pub type Version = Index;

/// The same for a write and its retries, and for nothing else.
pub type WriteId = [u8; 16];

/// The version of the change. None for the deletion of a key that was not there.
pub type WriteOutcome = Result<Option<Version>, Rejection>;

/// The key under which a lease's holder publishes its address. Only the holder can write it, and it
/// is deleted when that holder loses the lease.
pub fn address_key(lease: &str) -> String {
    format!("{ADDRESSES}{lease}")
}

/// What must be so, at the write's place in the log, for it to take effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub fence: Option<Fence>,
    /// The key has this version. 0 means that there is no such key.
    pub if_version: Option<Version>,
}

/// This token holds this lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub lease: String,
    pub token: Token,
}

impl Conditions {
    pub fn fenced(lease: impl Into<String>, token: Token) -> Self {
        Self { fence: Some(Fence { lease: lease.into(), token }), if_version: None }
    }

    pub fn version(version: Version) -> Self {
        Self { fence: None, if_version: Some(version) }
    }
}

/// It is stored in logs, and may be lost, repeated or delayed for any time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyWrite {
    pub id: WriteId,
    /// An entry that had committed before it was first sent, so every copy of it comes later.
    pub after: Index,
    pub key: String,
    /// None deletes the key.
    pub value: Option<Bytes>,
    pub conditions: Conditions,
}

/// Why a write that reached the log changed nothing. These are stored: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Rejection {
    #[error("that token does not hold the lease")]
    NotHolder,
    /// With the version that the key has, or 0 if there is no such key.
    #[error("{}", match .0 {
        Index(0) => "there is no such key".into(),
        version => format!("the key has version {version}"),
    })]
    OtherVersion(Version),
    #[error(
        "the cluster keeps at most {MAX_ITEMS} keys, and {} MiB of keys and values; delete some",
        MAX_TOTAL >> 20
    )]
    Full,
    /// Alone among these, it does not rule out that an earlier try took effect.
    #[error(
        "{OUTCOMES_KEPT} other writes came while this one was under way, so the cluster no longer \
         knows whether it took effect; read the key"
    )]
    Forgotten,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadKey {
    #[error("a key is 1 to {MAX_KEY} bytes, with no control character")]
    Key,
    #[error(
        "a value is at most {MAX_VALUE} bytes, and this one has {0}; split it over several keys"
    )]
    Value(usize),
    #[error(
        "a key {ADDRESSES}NAME takes at most {MAX_ADDRESS} bytes, and only from the holder of the \
         lease NAME; give that lease and its token"
    )]
    Address,
    #[error(transparent)]
    Lease(#[from] BadTerms),
}

pub fn check_key(key: &str) -> Result<(), BadKey> {
    if key.is_empty() { Err(BadKey::Key) } else { check_prefix(key) }
}

pub fn check_prefix(prefix: &str) -> Result<(), BadKey> {
    let is_sound = prefix.len() <= MAX_KEY && !prefix.contains(char::is_control);
    is_sound.then_some(()).ok_or(BadKey::Key)
}

impl KeyWrite {
    pub fn check(&self) -> Result<(), BadKey> {
        check_key(&self.key)?;
        let lease = self.conditions.fence.as_ref().map(|fence| fence.lease.as_str());
        lease.map(|name| Terms::new(name, "anyone").check()).transpose()?;
        let length = self.value.as_ref().map_or(0, Bytes::len);
        match self.key.strip_prefix(ADDRESSES) {
            Some(name) if lease != Some(name) || length > MAX_ADDRESS => Err(BadKey::Address),
            _ if length > MAX_VALUE => Err(BadKey::Value(length)),
            _ => Ok(()),
        }
    }

    pub(super) fn is_address(&self) -> bool {
        self.key.starts_with(ADDRESSES)
    }
}
