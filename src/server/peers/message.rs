//! What nodes say to each other besides the core's messages.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::lineage::Lineage;
use crate::protocol::{Index, Term, Txid};
use crate::server::state::{AppReport, Claim, Testimony};
use crate::service::{Page, Position, TailEnd};
use crate::wire::{Class, codec};

/// The first byte of a [`PeerMessage`].
const TAG: u8 = codec::ENVELOPE_TAG + 1;

/// None of these decides anything in the protocol, and any may be lost. Add new ones at the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PeerMessage {
    WantOutputs {
        after: Position,
    },
    /// `snapshot` is the index of the sender's newest.
    Outputs {
        after: Position,
        page: Result<Page, TailEnd>,
        snapshot: Index,
    },
    WantChunk {
        index: Index,
        offset: u64,
    },
    /// The bytes, and the whole snapshot's size; None if it is no longer stored.
    Chunk {
        index: Index,
        offset: u64,
        chunk: Option<(Bytes, u64)>,
    },
    ShortOfSpace(bool),
    /// By the committed log up to `as_of`, the receiver is no member, or not with that data folder.
    Disowned {
        as_of: Txid,
        impostor: Option<String>,
    },
    Claim(Claim),
    Testimony(Testimony),
    /// What the sender remembers of the receiver.
    Reminder {
        term: Term,
        acked: Index,
    },
    Lineage(Lineage),
    /// This many more of the pieces that follow the last one wanted, and no outputs after `through`.
    WantNext {
        count: u32,
        through: Index,
    },
    App(AppReport),
}

/// What one message of a transfer begins with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    Outputs(Position),
    Chunk { index: Index, offset: u64 },
}

impl PeerMessage {
    pub fn class(&self) -> Class {
        match self {
            Self::Outputs { .. } | Self::Chunk { .. } => Class::Bulk,
            _ => Class::Control,
        }
    }

    pub fn encode(&self) -> Bytes {
        codec::encode(&(TAG, self))
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        codec::decode(bytes)
            .ok()
            .and_then(|(tag, message): (u8, _)| (tag == TAG).then_some(message))
    }
}
