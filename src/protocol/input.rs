//! Everything that can happen to a node.

use alloc::{string::String, vec::Vec};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Credential, Entry, Envelope, Index, NodeId, Term, Time, Timer, Txid};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    Message(Envelope),
    /// A client's command. [`super::Node::may_propose`] tells beforehand if it will be refused.
    Propose(Bytes),
    Timer(Timer),
    /// The outstanding [`super::Effect::Flush`] is on disk.
    Flushed,
    /// No more input is waiting. New entries, flushes, `Ack`s and commits go out only now, so a
    /// burst makes one batch and a lone input waits for nothing. It must follow every burst.
    BatchEnd,
    /// The time with which to stamp new entries.
    Clock(Time),
    /// This node's count of recent faults.
    Faults(u32),
    /// Answers [`super::Effect::Load`], with no entries if they are gone.
    Loaded {
        peer: NodeId,
        first: Index,
        entries: Vec<Entry>,
    },
    /// The disk has dropped the entries up to this applied index, which a snapshot covers.
    Compacted(Index),
    /// A peer's snapshot is now on this node's disk.
    Fetched(Checkpoint),
    /// Give up any role, because the node is stopping or sick; `false` ends that.
    StandAside(bool),
    Order(Order),
    /// A peer's credential that came by a third party, and so shows no link to that peer.
    Relayed(NodeId, Credential),
    /// The disk may have forgotten a promise. It must also follow every start in doubt. The `nonce`
    /// is drawn at random.
    Doubt {
        nonce: u64,
    },
    /// A peer's [`super::Node::recollection_of`] this node. If the disk shows less, it acts as
    /// [`Self::Doubt`]. Give it before that peer's messages, which would raise the term.
    Reminded {
        term: Term,
        acked: Index,
        nonce: u64,
    },
    /// The first entry of each of a peer's latest terms, oldest first and with none left out, up
    /// to its `commit`. Give it before copying anything of that peer's snapshot.
    Lineage {
        peer: NodeId,
        term_starts: Vec<Txid>,
        commit: Index,
    },
    /// Entries for this peer are waiting for a full link, and so is its heartbeat. Give it with each
    /// [`Timer::Heartbeat`]. If they have waited since the last, the peer has `taken` so many bytes.
    Congested {
        peer: NodeId,
        taken: usize,
    },
}

/// What an operator can ask for. [`super::Event::Refused`] reports one that is not carried out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    /// Count quorums without the site clause, until the next roster or restart.
    Waive,
    /// Sequencer: make this node's site the preferred one, and hand over to it.
    Switchover(NodeId),
    /// Sequencer: make this site the preferred one.
    Prefer(String),
    /// Sequencer: admit a member. It becomes a voter once it has caught up.
    Add(Newcomer),
    /// Sequencer: expel a member.
    Remove(NodeId),
    /// Sequencer: expel a member and admit another in one roster.
    Replace(NodeId, Newcomer),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Newcomer {
    pub name: String,
    pub site: String,
    pub address: String,
    pub standby: bool,
}
