//! The commands that a sequencer makes itself, and takes from no client.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::access::DEFAULT_CLIENT;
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
    /// Like `Take`, for an output that came of a named client's message.
    TakeFrom {
        after: Position,
        at: Position,
        sender: &'a str,
    },
    /// Fires the application's first timer, if it is due.
    Fire,
    /// From here on, a full table of idempotency keys is sealed, and a new one begun.
    AllowSealedKeys,
    /// The payload is an [`super::access::AccessChange`].
    Access,
}

/// The client of a `Take` whose sender is [`DEFAULT_CLIENT`]. Release 0.1.0 ignores the field.
const FROM_DEFAULT: ClientId = ClientId([1, 0, 0, 0, 0, 0, 0, 0]);

impl<'a> Internal<'a> {
    /// The command that takes the upstream's output `at`, which follows `after`.
    pub fn take(after: Position, at: Position, sender: Option<&str>, payload: &[u8]) -> Bytes {
        let take = Internal::Take { after, at };
        match sender {
            None => take.encode(payload),
            Some(DEFAULT_CLIENT) => {
                let operation = Operation::Internal(take);
                Command { client: FROM_DEFAULT, operation, payload }.encode()
            }
            Some(sender) => Internal::TakeFrom { after, at, sender }.encode(payload),
        }
    }

    /// The `after` and `at` of either kind of take.
    pub fn taken(self) -> Option<(Position, Position)> {
        match self {
            Self::Take { after, at } | Self::TakeFrom { after, at, .. } => Some((after, at)),
            _ => None,
        }
    }

    /// Whose message gave the output that it takes. `client` is its command's.
    pub fn sender(self, client: ClientId) -> Option<&'a str> {
        match self {
            Self::TakeFrom { sender, .. } => Some(sender),
            _ => (client == FROM_DEFAULT).then_some(DEFAULT_CLIENT),
        }
    }

    pub fn encode(self, payload: &[u8]) -> Bytes {
        Command { client: ClientId([0; 8]), operation: Operation::Internal(self), payload }.encode()
    }
}
