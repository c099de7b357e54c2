//! What a node reports, and why it happened.

use alloc::{sync::Arc, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Credential, Index, NodeId, NodeSet, Roster, Term, Txid};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Event {
    /// This node is the sequencer. `credentials` are those it compared, best first; there are
    /// none after a handover.
    Elected {
        term: Term,
        lost: Option<NodeId>,
        credentials: Vec<(NodeId, Credential)>,
    },
    SteppedDown {
        term: Term,
        why: StepDown,
    },
    /// This node, the sequencer, has appended a roster.
    Roster {
        index: Index,
        roster: Arc<Roster>,
        why: RosterReason,
    },
    /// This node should add one to its fault count.
    Fault(Fault),
    /// The proposal or order of this step was not carried out.
    Refused(Refusal),
    /// This node may have forgotten a promise, and makes none until it has asked its peers.
    DoubtBegan,
    /// It will not vote in `term` or before, nor until its log reaches `last`. `on_trust` means
    /// that every voter answered, but too few were sure to prove that this is enough.
    DoubtEnded {
        term: Term,
        last: Txid,
        on_trust: bool,
    },
    /// The history of `peer`, or of a fetched snapshot, has the entry `theirs`, and so lacks some
    /// of what this node has `committed`. This node keeps its log, and heeds no peer any more.
    CommitsLost {
        peer: Option<NodeId>,
        theirs: Txid,
        committed: Txid,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StepDown {
    LaterTerm,
    NoQuorum,
    SlowFlush,
    Doubt,
    CommitsLost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RosterReason {
    /// It is the first of its term.
    Elected,
    /// The review at a heartbeat: who was dropped and why, and who came in. All are empty if it
    /// only let go of a standby or a node standing aside, or recorded an incarnation.
    Review { silent: NodeSet, lagging: NodeSet, joined: NodeSet },
    /// A voter was silent for t0.
    Retired(NodeId),
    /// A member caught up and became a voter.
    Promoted(NodeId),
    /// An operator asked for it.
    Ordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fault {
    /// It was dropped from `in_sync` for silence or lag.
    Dropped,
    /// A flush took longer than T.
    SlowFlush,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Refusal {
    NotSequencer,
    HandingOver,
    /// The backlog is full.
    Overloaded,
    /// An earlier change of members, or the term's first roster, has not committed.
    ChangePending,
    /// No member has that number, or is in that site.
    NoSuchMember,
    /// A member already has that name or address.
    AlreadyMember,
    TooManyMembers,
    /// The sequencer cannot expel itself.
    IsSequencer,
    /// The successor is not a voter that is in touch and willing.
    UnfitSuccessor,
    /// The voters in touch would be no quorum.
    WouldLoseQuorum,
    /// The members would span fewer than `min_sites` sites.
    WouldLoseSite,
}
