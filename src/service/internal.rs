//! The commands that a sequencer makes itself, and takes from no client.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{ClientId, Command, Digest, Operation, Position};
use crate::protocol::{Index, Time};

/// These are stored in logs: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Internal<'a> {
    /// Puts the payload in force as the application's settings, if it `replaces` those in force.
    Configure {
        replaces: Option<Digest>,
    },
    /// Binds a new stage to the history that feeds it, by when that was born.
    Begin {
        upstream: Time,
        after: Position,
    },
    /// The payload is the upstream's output `at`, and `after` is the one before it.
    Take {
        after: Position,
        at: Position,
    },
    /// This stage has followed the upstream's processor to a site.
    Followed(&'a str),
    /// A stage downstream has committed the outputs up to `through`. The first subscribes it.
    Consumed {
        stage: &'a str,
        through: Position,
    },
    Detach(&'a str),
    /// The payload is a [`super::Note`] on the roster at this index.
    Note(Index),
    /// From here on, only the latest names of expired sessions are refused.
    AgeSpentNames,
    /// The application passes over this earlier entry. The payload is how it failed there.
    Skip(Index),
}

impl Internal<'_> {
    pub fn encode(self, payload: &[u8]) -> Bytes {
        Command { client: ClientId([0; 8]), operation: Operation::Internal(self), payload }.encode()
    }
}
