//! What one node says of itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::protocol::{Incarnation, Index, NodeId, NodeSet, Roster, Term, Txid};
use crate::service::{Busy, StageStatus, View};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeStatus {
    pub id: NodeId,
    /// If a committed roster records another for this number, the node has lost its disk.
    pub incarnation: Incarnation,
    pub view: View,
    /// Its latest roster, committed or not.
    pub roster: Arc<Roster>,
    /// The number of sites that it counts with: 1 under a waiver.
    pub min_sites: u8,
    pub last: Txid,
    pub flushed: Index,
    pub commit: Index,
    pub applied: Index,
    pub faults: u32,
    /// The pre-election round that it is in.
    pub round: Option<Term>,
    /// If it is the sequencer: itself, and the replicas that it has heard within T.
    pub in_touch: NodeSet,
    /// The nodes to which it has a working link.
    pub linked: NodeSet,
    /// The nodes whose cluster file disagrees with its own. It ignores them.
    pub mismatched: NodeSet,
    /// Its log was cut short by damage, and is not yet repaired.
    pub repairing: bool,
    /// Its outstanding flush has taken longer than T.
    pub flush_overdue: bool,
    /// Why it would refuse a message even as the sequencer.
    pub busy: Option<Busy>,
    pub sessions: usize,
    pub stage: StageStatus,
    /// How many datagrams and messages it has dropped, by cause.
    pub dropped: Vec<(String, u64)>,
}
