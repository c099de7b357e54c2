//! What contenders ask, what the log keeps of it, and what they are told.

use serde::{Deserialize, Serialize};

use super::Terms;
use crate::protocol::Index;
use crate::service::FaultWindow;

/// The index of the entry that granted a lease, so each is greater than all before it.
pub type Token = Index;

/// It may be lost, repeated or delayed for any time: send another until one is answered.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LeaseRequest {
    /// The id and the ttl must stay the same for as long as the instance is registered.
    pub terms: Terms,
    /// Drawn at random by each contender. The lease belongs to this, not to the id.
    pub instance: u64,
    /// Rises with each of the instance's requests, from 1 or more, and comes back in the answer.
    pub number: u64,
    pub intent: Intent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Intent {
    /// Registers, or stays registered for another ttl, and claims the lease if it is vacant.
    Renew {
        progress: u64,
        /// The greatest `index` of the answers so far, or 0. It shows that this is no late copy
        /// from before the instance was dropped.
        seen: Index,
        /// The instance will act on no answer to a request numbered up to this. A lease granted to
        /// such a request ends at once, as a fault, and such a request claims nothing.
        resigned: u64,
    },
    /// Goes for good, and frees the lease at once. `failed` counts a fault against the id.
    Leave { failed: bool },
}

/// Only the sequencer makes these. They are stored in logs: add new ones at the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LeaseCommand {
    /// The window is logged, since nodes may differ in their settings and in their logarithms.
    Request {
        request: LeaseRequest,
        fault_window: FaultWindow,
    },
    Lapse(Lapse),
}

impl LeaseCommand {
    pub fn name(&self) -> &str {
        match self {
            Self::Request { request, .. } => &request.terms.lease,
            Self::Lapse(lapse) => &lapse.lease,
        }
    }
}

/// A ttl has passed since the renewal at index `renewed`. It is void if a later one came first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lapse {
    pub lease: String,
    pub renewed: Index,
}

/// How the instance stood at `index`. The answer with the greatest index is the newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LeaseAnswer {
    pub instance: u64,
    pub number: u64,
    pub index: Index,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Standing {
    /// Nobody else gets the lease until a ttl after the request was *sent*.
    Holding(Token),
    /// Registered, while another holds the lease.
    Waiting,
    /// Registered, and nobody holds the lease: renew at once, and often, to claim it.
    Vacant,
    /// Not registered. To register, renew with this answer's index as `seen`.
    Absent,
    /// Not registered, because the lease or the table is full.
    NoRoom,
    /// The instance is registered with another id or ttl, or by another client. Nothing changed.
    OtherTerms,
}
