//! Secrets, and who holds which.

use std::{fmt, io};

use snow::params::{DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, DefaultResolver, RingResolver};

use crate::protocol::NodeId;

/// A named client's key begins so, which tells every reader of a key file what handshake it is for.
const NAMED: [u8; 8] = [0xd1, 0xac, 0xc1, 0x1e, 0, 0, 0, 1];

/// The node key, the shared client key or a named client's own. It is never used itself: each purpose derives its own from it.
#[derive(Clone, PartialEq, Eq)]
pub struct Key(pub(crate) [u8; 32]);

/// The public half of a key, by which a client knows a node, and a node knows a named client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    /// The same key, marked as a named client's.
    #[must_use]
    pub fn into_named(mut self) -> Self {
        self.0[..NAMED.len()].copy_from_slice(&NAMED);
        self
    }

    /// Nodes hold only the public half of such a key.
    pub fn is_named(&self) -> bool {
        self.0.starts_with(&NAMED)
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
