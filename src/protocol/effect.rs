//! Everything that a node can ask of the world.

use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Entries, Event, Index, Message, NodeId, NodeSet, Timer, Write};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// Send it to each of `to`, which is never empty and never holds the sender. It may be lost.
    Send {
        to: NodeSet,
        message: Message,
    },
    /// Make it durable, then answer [`super::Input::Flushed`]. Only one is outstanding at a time.
    Flush(Write),
    SetTimer(Timer, Duration),
    /// Apply the next entries. They are committed, and on this node's disk.
    Apply {
        first: Index,
        entries: Entries,
    },
    /// Read applied entries of about this `weight`, from `first` to at most `last`, and answer
    /// [`super::Input::Loaded`].
    Load {
        peer: NodeId,
        first: Index,
        last: Index,
        weight: usize,
    },
    /// Copy this peer's latest snapshot, then answer [`super::Input::Fetched`]. It is repeated
    /// for as long as the snapshot is needed.
    FetchSnapshot(NodeId),
    /// Replace the application's state with the fetched snapshot.
    Restore(Checkpoint),
    /// Nothing to do: news for logs and operators.
    Report(Event),
}
