//! What `backup`, `takeover` and `skip` ask of a node. All of it needs the node key.

use serde::{Deserialize, Serialize};

use crate::protocol::{Index, Txid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AdminRequest {
    /// Ignore every peer until this link closes. Denied while the node hears a sequencer.
    Suspend,
    /// Hold a copy of the state for this link: as applied or, if suspended, after the whole log.
    Capture,
    /// Send the next part of that copy.
    Read { offset: u64 },
    /// Stop, and never start on this data folder again.
    Fence,
    /// Keep this entry from the application until this link closes. Denied if it has been applied.
    Hold(Index),
    /// For the sequencer, once every member holds the entry. It is answered as an order is.
    Skip { index: Index, cause: String },
}

/// Describes a copy: the image, then the records of the outputs after `committed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    /// The last entry that the node knows to be committed.
    pub committed: Index,
    /// The last entry that the image covers.
    pub last: Txid,
    pub image_size: u64,
    pub size: u64,
}
