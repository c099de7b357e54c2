//! What sessions are asked, and what comes of it.

use std::ops::Range;

use bytes::Bytes;

use crate::protocol::Index;
use crate::service::{Digest, MAX_MESSAGE, SessionId, SessionRefusal};

/// Names a session within one connection, from before the cluster has opened it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub(super) u64);

/// Where a session stood when it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opened {
    pub id: SessionId,
    /// How many of its messages had committed. The next is number `committed + 1`.
    pub committed: u64,
    /// The digest of those messages.
    pub digest: Digest,
}

/// A message's commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// Its place in the log, and the first part of its outputs' positions.
    pub index: Index,
    /// What the application replied.
    pub bytes: Bytes,
}

/// Each message gets one `Committed`, in its session's order, unless `Ended` puts it in doubt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Opened(Handle, Opened),
    Committed {
        session: Handle,
        number: u64,
        /// None if the first answer was lost, and the cluster had dropped it by the retry.
        reply: Option<Reply>,
    },
    /// The session did not open, or can take no more. Its handle is spent.
    Ended(Handle, Ended),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{why}{}", doubt(in_doubt))]
pub struct Ended {
    pub why: SessionRefusal,
    /// The numbers of the messages that may or may not have committed.
    pub in_doubt: Range<u64>,
}

fn doubt(numbers: &Range<u64>) -> String {
    match numbers.end - numbers.start {
        0 => String::new(),
        1 => format!("; its message {} is in doubt", numbers.start),
        _ => format!("; its messages {} to {} are in doubt", numbers.start, numbers.end - 1),
    }
}

/// Why a message was not taken. It has not been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotTaken {
    #[error("the message is {0} bytes, and the limit is {MAX_MESSAGE}; split it")]
    TooLarge(usize),
    #[error("too much is unanswered; try again after a reply")]
    Full,
    #[error("the session is not open")]
    NotOpen,
}
