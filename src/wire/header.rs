//! The part of a datagram that is not encrypted.

use bytes::{Buf, BufMut};

use super::counters::Dropped;
use super::key::KeyId;

const MAGIC: [u8; 2] = [0xd1, 0xac];
const VERSION: u8 = 1;

/// The bytes in a packet number or a segment number: enough for nine years at a million a second.
pub const NUMBER: usize = 6;

/// The length of a [`Header::Data`].
pub const DATA_HEADER: usize = 8 + 8 + NUMBER;

/// The receiver's own name for a session.
pub type SessionId = u64;

/// Set in the id of a session whose owner reads frames with classes. The first release leaves it
/// clear, and has no other room in its handshake.
pub const READS_CLASSES: SessionId = 1 << 63;

/// The start of the cluster's id.
pub type ClusterTag = [u8; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// Begins a handshake under the node key.
    MemberCall {
        key: KeyId,
    },
    /// Begins a handshake under the client key, to the holder of a public key.
    ClientCall {
        key: KeyId,
        public: KeyId,
    },
    /// Likewise, under a named client's own key. `key` is the id of its public half.
    NamedCall {
        key: KeyId,
        public: KeyId,
    },
    /// Ends a handshake.
    Answer {
        session: SessionId,
    },
    Data {
        session: SessionId,
        packet: u64,
    },
    /// "I have no such session." Anyone could say so, so it is only a reason to ask.
    Unknown {
        session: SessionId,
    },
    /// Begins a [`super::SupersededProof`].
    Superseded,
    /// A client asks whether that is so.
    Challenge,
    Confirmation,
}

impl Header {
    pub fn write(self, cluster: ClusterTag, mut out: impl BufMut) {
        out.put_slice(&MAGIC);
        out.put_u8(VERSION);
        out.put_slice(&cluster);
        match self {
            Self::MemberCall { key } => {
                out.put_u8(0);
                out.put_slice(&key);
            }
            Self::ClientCall { key, public } | Self::NamedCall { key, public } => {
                out.put_u8(if matches!(self, Self::ClientCall { .. }) { 1 } else { 8 });
                out.put_slice(&key);
                out.put_slice(&public);
            }
            Self::Answer { session } => {
                out.put_u8(2);
                out.put_u64_le(session);
            }
            Self::Data { session, packet } => {
                out.put_u8(3);
                out.put_u64_le(session);
                out.put_uint_le(packet, NUMBER);
            }
            Self::Unknown { session } => {
                out.put_u8(4);
                out.put_u64_le(session);
            }
            Self::Superseded => out.put_u8(5),
            Self::Challenge => out.put_u8(6),
            Self::Confirmation => out.put_u8(7),
        }
    }

    pub fn to_vec(self, cluster: ClusterTag) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(cluster, &mut bytes);
        bytes
    }

    /// The header, and what follows it.
    pub fn read(cluster: ClusterTag, datagram: &[u8]) -> Result<(Self, &[u8]), Dropped> {
        let mut rest = datagram.strip_prefix(&MAGIC).ok_or(Dropped::Garbage)?;
        if rest.try_get_u8()? != VERSION {
            return Err(Dropped::OtherVersion);
        }
        if rest.try_get_u32()?.to_be_bytes() != cluster {
            return Err(Dropped::OtherCluster);
        }
        let header = match rest.try_get_u8()? {
            0 => Self::MemberCall { key: rest.try_get_u32()?.to_be_bytes() },
            1 => Self::ClientCall {
                key: rest.try_get_u32()?.to_be_bytes(),
                public: rest.try_get_u32()?.to_be_bytes(),
            },
            2 => Self::Answer { session: rest.try_get_u64_le()? },
            3 => Self::Data {
                session: rest.try_get_u64_le()?,
                packet: rest.try_get_uint_le(NUMBER)?,
            },
            4 => Self::Unknown { session: rest.try_get_u64_le()? },
            5 => Self::Superseded,
            6 => Self::Challenge,
            7 => Self::Confirmation,
            8 => Self::NamedCall {
                key: rest.try_get_u32()?.to_be_bytes(),
                public: rest.try_get_u32()?.to_be_bytes(),
            },
            _ => return Err(Dropped::Garbage),
        };
        Ok((header, rest))
    }
}
