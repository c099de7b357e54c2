//! What clients put in the log, and what they get back.

use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use super::access::GrantId;
use super::kv::{KeyWrite, WriteId, WriteOutcome};
use super::leases::{LeaseAnswer, LeaseCommand};
use super::{Found, Internal, KeyedOutcome, KeyedRequest};
use crate::protocol::Index;

/// How many of a session's messages may be unanswered at once.
pub const MAX_IN_FLIGHT: u64 = 4096;

/// The longest session name, in bytes.
pub const MAX_SESSION_NAME: usize = 128;

/// What a message's command adds to it, at the most.
const HEAD: usize = 40;

const SHARED_ROOM: usize = 4 << 10;

/// Drawn at random for each connection to a cluster, and given to each node in the handshake. It
/// tells the processor where to send answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClientId(pub [u8; 8]);

/// The index of the entry that opened the session, so no later session can have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub Index);

/// The content of a command entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command<'a> {
    pub client: ClientId,
    pub operation: Operation<'a>,
    /// The user's message, for `Submit` and `Once`.
    pub payload: &'a [u8],
}

/// These are stored in logs: add new ones at the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation<'a> {
    /// Messages count from 1. The replies up to `answered` have arrived, and may be forgotten.
    Submit { session: SessionId, number: u64, answered: u64 },
    /// Opens a session or takes it over, and keeps it for `expiry` after its last use. `tag` comes
    /// back in the answer.
    Open {
        tag: u64,
        #[serde(borrow)]
        which: Which<'a>,
        expiry: Duration,
    },
    /// Ends a session that has no name. A named one is kept, without its replies, to be resumed.
    Close { session: SessionId },
    /// Keeps an idle session from expiring.
    Touch { session: SessionId },
    /// Made by the sequencer, and never taken from a client.
    Lease(Box<LeaseCommand>),
    /// Likewise.
    Internal(#[serde(borrow)] Internal<'a>),
    /// A message outside any session, which commits once for its idempotency key.
    Once(KeyedRequest),
    /// Changes nothing. See [`super::Request::Mark`].
    Mark { tag: u64 },
    /// Put in by the sequencer, ahead of the operation of a named client. It is taken from no client.
    SentBy(GrantId),
    /// Made by the sequencer from a [`super::Request::Write`].
    Write(Box<KeyWrite>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Which<'a> {
    New,
    /// The session of this name, which is new if the name was never used.
    Named(&'a str),
    /// A session that an earlier client left.
    Existing(SessionId),
}

impl<'a> Command<'a> {
    /// The most that a command adds to its payload.
    pub const OVERHEAD: usize = 64 + MAX_SESSION_NAME;

    pub fn encode(&self) -> Bytes {
        self.encode_in(&mut BytesMut::with_capacity(HEAD + self.payload.len()))
    }

    /// Takes its bytes from `room`, which it renews with enough for several short ones.
    pub fn encode_in(&self, room: &mut BytesMut) -> Bytes {
        if room.capacity() < HEAD + self.payload.len() {
            *room = BytesMut::with_capacity(SHARED_ROOM.max(HEAD + self.payload.len()));
        }
        room.extend_from_slice(&self.client.0);
        match postcard::to_slice(&self.operation, &mut [0; HEAD]) {
            Ok(operation) => room.extend_from_slice(operation),
            Err(_) => drop(postcard::to_io(&self.operation, room.writer()).expect("it grows")),
        }
        room.extend_from_slice(self.payload);
        room.split().freeze()
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        Self::decode_with_grant(bytes).map(|(command, _)| command)
    }

    /// Whether it is an [`Operation::Submit`], which one byte tells.
    pub(super) fn is_submit(bytes: &[u8]) -> bool {
        bytes.get(size_of::<ClientId>()) == Some(&0)
    }

    /// Also gives the grant under which it was let in, if a named client sent it.
    #[inline]
    pub fn decode_with_grant(bytes: &'a [u8]) -> Option<(Self, Option<GrantId>)> {
        let (client, rest) = bytes.split_first_chunk()?;
        // Nearly all are messages, and the derived decoder is slow for an enum this large.
        let (first, rest) = if Self::is_submit(bytes) {
            let ((session, number, answered), rest) = postcard::take_from_bytes(&rest[1..]).ok()?;
            (Operation::Submit { session, number, answered }, rest)
        } else {
            postcard::take_from_bytes(rest).ok()?
        };
        let (grant, (operation, payload)) = match first {
            Operation::SentBy(grant) => (Some(grant), postcard::take_from_bytes(rest).ok()?),
            operation => (None, (operation, rest)),
        };
        Some((Self { client: ClientId(*client), operation, payload }, grant))
    }

    /// An encoded command, as the log keeps it. That of `default` is unchanged.
    pub fn sent_by(command: Bytes, grant: Option<GrantId>) -> Bytes {
        let Some(grant) = grant else { return command };
        let ((client, rest), mut room) = (command.split_at(size_of::<ClientId>()), [0; 16]);
        let mark = postcard::to_slice(&Operation::SentBy(grant), &mut room).expect("it is short");
        // With no spare capacity, `Bytes` takes it without a second allocation.
        [client, mark, rest].concat().into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// The message was applied once, at `index`. A retry gets the same answer.
    Committed {
        session: SessionId,
        number: u64,
        index: Index,
        reply: Bytes,
    },
    /// The session has had `committed` messages, whose digest is `digest`.
    Opened {
        tag: u64,
        session: SessionId,
        committed: u64,
        digest: Digest,
    },
    NotOpened {
        tag: u64,
        why: SessionRefusal,
    },
    Refused {
        session: SessionId,
        number: u64,
        why: SessionRefusal,
    },
    Lease(LeaseAnswer),
    Once(KeyedRequest, KeyedOutcome),
    Marked {
        tag: u64,
        index: Index,
    },
    /// It is as of the entry at `index`.
    Read {
        tag: u64,
        index: Index,
        found: Found,
    },
    /// `index` is that of this copy of the write.
    Written {
        id: WriteId,
        index: Index,
        outcome: WriteOutcome,
    },
}

impl Answer {
    /// It is the same whatever the application does.
    pub fn needs_no_application(&self) -> bool {
        matches!(self, Self::Lease(_) | Self::Marked { .. } | Self::Written { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SessionRefusal {
    #[error(
        "the session has expired, so the cluster no longer knows which of its messages committed"
    )]
    Expired,
    #[error("another client has taken over the session")]
    TakenOver,
    /// Nothing is wrong: the client sends again from its first unanswered message.
    #[error("an earlier message of the session has not committed")]
    OutOfOrder,
    #[error("the message committed, but its reply is no longer kept")]
    ReplyForgotten,
    #[error("a session name is at most {MAX_SESSION_NAME} bytes")]
    NameTooLong,
    #[error("this stage takes messages from its upstream alone; submit to the first stage")]
    FedByUpstream,
}

/// A running checksum of a session's messages, by which a resumed run tells if its input is the
/// same. It catches slips, not forgery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(u64);

impl Digest {
    pub fn of(text: &str) -> Self {
        Self::default().with(text.as_bytes())
    }

    #[must_use]
    pub fn with(self, message: &[u8]) -> Self {
        self.with_parts([message])
    }

    /// As if the parts were one message.
    #[must_use]
    pub fn with_parts<'a>(self, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (length, crc) = parts.into_iter().fold((0, 0), |(length, crc), part| {
            (length + part.len() as u64, crc32c::crc32c_append(crc, part))
        });
        let summary = length << 32 | u64::from(crc);
        Self((self.0.rotate_left(23) ^ summary).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}
