//! Secrets, and who holds which.

use std::{fmt, io};

use snow::params::{DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, DefaultResolver, RingResolver};

use crate::protocol::NodeId;

/// The node key or the client key. It is never used itself: each purpose derives its own from it.
#[derive(Clone, PartialEq, Eq)]
pub struct Key(pub(crate) [u8; 32]);

/// The public half of a node key, by which a client knows that it is talking to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub [u8; 32]);

/// The key to send with, and others to accept while keys are being changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keys {
    pub first: Key,
    pub others: Vec<Key>,
}

/// What an endpoint is, with the keys that prove it.
#[derive(Clone, Debug)]
pub enum Identity {
    Node {
        id: NodeId,
        node_keys: Keys,
        client_keys: Keys,
    },
    /// A client that may change the cluster.
    Operator {
        node_key: Key,
    },
    Client {
        client_key: Key,
        nodes: PublicKey,
    },
}

/// Says which key a handshake uses, and gives nothing of it away.
pub(super) type KeyId = [u8; 4];

impl Key {
    pub fn generate() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(bytes))
    }

    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub fn public(&self) -> PublicKey {
        let mut curve = DefaultResolver
            .resolve_dh(&DHChoice::Curve25519)
            .expect("snow is built with Curve25519");
        curve.set(&self.private());
        PublicKey(curve.pubkey().try_into().expect("a point is 32 bytes"))
    }

    pub(super) fn private(&self) -> [u8; 32] {
        sha256(&[b"diarchy private", &self.0])
    }

    pub(super) fn shared(&self) -> [u8; 32] {
        sha256(&[b"diarchy shared", &self.0])
    }

    pub(super) fn id(&self) -> KeyId {
        prefix(sha256(&[b"diarchy id", &self.0]))
    }
}

impl PublicKey {
    pub(super) fn id(&self) -> KeyId {
        prefix(self.0)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(secret)")
    }
}

impl Keys {
    pub fn iter(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.first).chain(&self.others)
    }
}

impl From<Key> for Keys {
    fn from(first: Key) -> Self {
        let others = Vec::new();
        Self { first, others }
    }
}

fn prefix([a, b, c, d, ..]: [u8; 32]) -> KeyId {
    [a, b, c, d]
}

pub(crate) fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    let mut hash = RingResolver.resolve_hash(&HashChoice::SHA256).expect("ring has SHA-256");
    parts.iter().for_each(|part| hash.input(part));
    let mut digest = [0; 32];
    hash.result(&mut digest);
    digest
}
