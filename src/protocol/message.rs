//! What nodes say to each other.

use alloc::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Entry, Incarnation, Index, NodeId, NodeSet, Term, Txid};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Envelope {
    pub from: NodeId,
    pub incarnation: Incarnation,
    pub message: Message,
}

/// A node's claim to be the next sequencer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Credential {
    pub round: Term,
    pub txid: Txid,
    /// A quorum that is not ahead of it answered it in its previous round.
    pub backed: bool,
    pub standby: bool,
    pub faults: u32,
    /// It is in the preferred site.
    pub preferred: bool,
}

/// A slice of the sender's log. Its entries are shared between all who are sent it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogSlice {
    /// The entry before `entries[0]`.
    pub previous: Txid,
    pub entries: Arc<[Entry]>,
    /// The sender's commit index.
    pub commit: Index,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    /// Pre-election: I have lost the sequencer. A `reply` is not answered.
    Credential { credential: Credential, reply: bool },
    /// Pre-election: you are my one choice in this round.
    Endorse { round: Term, txid: Txid },
    /// Election: I am this term's candidate.
    RequestVote { term: Term, txid: Txid },
    /// Election: you have my vote, and my log ends at `txid`.
    Vote { term: Term, txid: Txid },
    /// The sequencer's entries. With none, it is the heartbeat.
    Sync {
        term: Term,
        #[serde(rename = "stretch")]
        slice: LogSlice,
    },
    /// My disk matches this term's log up to `index`. `aside` asks to be left out of `in_sync`.
    Ack { term: Term, index: Index, aside: bool },
    /// I cannot use your `Sync`: send what follows `hint`, or learn of my later term.
    Reject { term: Term, hint: Index },
    /// This term's log is committed up to `index`.
    Commit { term: Term, index: Index },
    /// The heartbeat for a replica that needs entries up to `base`, which only a snapshot holds.
    Offer { term: Term, base: Txid },
    /// The sequencer asks everyone to endorse `to` for the next term.
    Handover { term: Term, to: NodeId },
    /// I am behind you, and either reach a quorum or am damaged; send what follows `after`.
    Fetch { round: Term, after: Index },
    /// The answer to `Fetch`, from a node whose log ends at `last`.
    Copy {
        round: Term,
        last: Txid,
        #[serde(rename = "stretch")]
        slice: LogSlice,
    },
    /// I may have forgotten a promise. With `term` 0, say where you stand; otherwise grant me it.
    Inquire { nonce: u64, term: Term },
    /// The answer to `Inquire`. `last` is where my log ends, or ended before damage, and `voters`
    /// are those of my latest roster. I am `sure` if I have lost nothing.
    Testify { nonce: u64, term: Term, granted: bool, last: Txid, voters: NodeSet, sure: bool },
    /// From the sequencer: find out if you could win a handover. From `successor`: do you hear me?
    Canvass { term: Term, successor: NodeId },
    /// To a successor: I hear you. From one, to the sequencer: a quorum hears me.
    Support { term: Term },
    /// The heartbeat on a congested link. It names no entry, so it can pass those that wait.
    KeepAlive { term: Term },
    /// I have reads to answer: where does your log end?
    Probe { nonce: u64 },
    /// The answer to `Probe`, from a node that has lost nothing.
    LogEnd { nonce: u64, last: Txid },
}

/// No cluster holds this many elections, and a term below it can always be followed by another.
const TERM_LIMIT: Term = Term(1 << 62);

impl LogSlice {
    /// Whether the terms never fall, and end no later than `term`, as in any real log.
    fn is_ordered_up_to(&self, term: Term) -> bool {
        let terms = self.entries.iter().map(|entry| entry.term);
        [self.previous.term].into_iter().chain(terms).chain([term]).is_sorted()
    }
}

impl Message {
    /// False for what no working peer sends, and would overflow a term or disorder a log.
    pub(super) fn is_well_formed(&self) -> bool {
        let (term, slice) = match self {
            Self::Sync { term, slice } => (*term, Some(slice)),
            Self::Copy { last, slice, .. } => (last.term, Some(slice)),
            Self::Credential { credential, .. } => (credential.round, None),
            Self::Endorse { round, .. } => (*round, None),
            Self::Inquire { term, .. } => (*term, None),
            Self::Testify { term, last, .. } => (last.term.max(*term), None),
            other => (other.term().unwrap_or(Term::ZERO), None),
        };
        (..TERM_LIMIT).contains(&term) && slice.is_none_or(|it| it.is_ordered_up_to(term))
    }

    /// The term to which the message moves a receiver that is in an earlier one. Pre-election
    /// messages have none, so a node that was cut off cannot disturb the rest when it returns.
    pub fn term(&self) -> Option<Term> {
        match *self {
            Self::RequestVote { term, .. }
            | Self::Vote { term, .. }
            | Self::Sync { term, .. }
            | Self::Ack { term, .. }
            | Self::Reject { term, .. }
            | Self::Commit { term, .. }
            | Self::Offer { term, .. }
            | Self::KeepAlive { term } => Some(term),
            Self::Credential { .. }
            | Self::Endorse { .. }
            | Self::Handover { .. }
            | Self::Fetch { .. }
            | Self::Copy { .. }
            | Self::Inquire { .. }
            | Self::Testify { .. }
            | Self::Canvass { .. }
            | Self::Support { .. }
            | Self::Probe { .. }
            | Self::LogEnd { .. } => None,
        }
    }

    /// Whether the message asks to be counted or heeded as its sender's, which a sender that lost
    /// its disk never is.
    pub(super) fn is_counted(&self) -> bool {
        matches!(
            self,
            Self::Credential { .. }
                | Self::Endorse { .. }
                | Self::Vote { .. }
                | Self::Ack { .. }
                | Self::Reject { .. }
                | Self::Inquire { .. }
                | Self::Testify { .. }
                | Self::Support { .. }
        )
    }
}
