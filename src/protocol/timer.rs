//! The named timers. Any of them may fire at any moment: safety never rests on time.

use serde::{Deserialize, Serialize};

use super::NodeId;

/// Setting a timer replaces its earlier deadline. None is ever cancelled: one that no longer
/// matters does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Timer {
    /// No sequencer has been heard for T.
    NoSequencer,
    /// The round's window of T/4 closes.
    Window,
    /// T/2 or more after its window, the round has still given no sequencer.
    Retry,
    /// The outstanding flush has taken T.
    SlowFlush,
    /// Sequencer: every T/4.
    Heartbeat,
    /// Sequencer: its successor has not caught up within T.
    Handover,
    /// Sequencer: the replica has sent no `Ack` for T.
    Silence(NodeId),
    /// Sequencer: the replica has been silent for t0.
    Absence(NodeId),
    /// Sequencer: the replica has owed an `Ack` for the same entry for T.
    Lag(NodeId),
    /// Sequencer: the dropped replica has waited long enough to rejoin.
    Penalty(NodeId),
    /// Sequencer: the replica has stayed in sync for t0.
    Steady(NodeId),
    /// In doubt: the inquiry has not had enough answers.
    Inquiry,
}
