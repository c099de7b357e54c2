//! What a client and a node say over their link, which is ordered and loses nothing until it closes.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::protocol::{Index, NodeId, NodeSet, Order, Refusal, Term, Time, Txid};
use crate::service::access::{AccessChange, AccessTable};
use crate::service::kv::KeyWrite;
use crate::service::leases::{LeaseList, LeaseRequest};
use crate::service::{
    Abandoned, AdminRequest, Answer, Capture, HistoryPage, NodeStatus, Page, Position, Read, Skip,
    Topics,
};

/// Why a node denies a request that it cannot decode. Clients compare it, so it must not change.
pub const UNREADABLE: &str = "the node cannot read the request; it may be of an older release";

/// A secret of one stage, which its nodes derive from their node key.
pub type StageToken = [u8; 16];

/// `B` is [`Bytes`] for the sender, and a slice of the received buffer for the node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request<B = Bytes> {
    /// Encoded [`crate::service::Command`]s, for the sequencer; the processor answers them. Once it has
    /// refused an `attempt` it drops the rest of that attempt, which would only be out of order.
    Propose {
        attempt: u64,
        commands: Vec<B>,
    },
    /// Sends the outputs after a position, or from the oldest kept, then new ones as they come.
    /// It replaces the link's earlier stream, and `credit` is how many bytes may be sent.
    Tail {
        stream: u64,
        after: Option<Position>,
        credit: u32,
    },
    /// Lets the link's stream send this many more bytes of records.
    Credit(u32),
    EndTail,
    Status,
    /// Taken only from a client that holds the node key.
    Order(Order),
    /// For the sequencer, which answers as the processor does. Any other node drops it.
    Lease(LeaseRequest),
    /// Lists the lease of this name or all, once the table has changed after index `after`. It
    /// replaces the link's earlier one.
    Leases {
        name: Option<String>,
        after: Option<Index>,
    },
    Admin(AdminRequest),
    /// For the sequencer: this stage has committed the outputs so far, and the rest must be kept.
    Consumed {
        stage: String,
        through: Position,
    },
    /// Keeps no more for this stage. It needs the node key, and is answered as an order is.
    Detach(String),
    /// The rosters after this index, as far as the node has applied them.
    History {
        after: Index,
    },
    /// For the sequencer: logs an empty command, to learn an index that is later than the asking.
    /// Like a lease request, it is taken even while messages are refused.
    Mark(u64),
    Details,
    /// Stores a snapshot that covers this entry, once it is applied. It needs the node key.
    Snapshot {
        through: Index,
    },
    /// The latest [`Response::Receipt`] that the client has, or nothing. It asks for later ones.
    Receipt(B),
    /// Like `Consumed`, from a stage that proves who it is. The first token is the one in use.
    Progress {
        stage: String,
        through: Position,
        tokens: Vec<StageToken>,
    },
    /// Asks whether this entry commits, and is answered once the node knows. It replaces the link's
    /// earlier one.
    Outcome(Txid),
    Skips,
    /// Like `Tail`, for these topics alone. An empty page then tells how far the node has looked.
    TailTopics {
        stream: u64,
        after: Option<Position>,
        credit: u32,
        topics: Topics,
    },
    /// For the sequencer, which answers as it does an order.
    ChangeAccess(AccessChange),
    /// The clients, as far as the node has applied the log.
    ListAccess,
    /// For any node. `tag` comes back in the answer.
    Read {
        tag: u64,
        read: Read,
    },
    /// For the sequencer, which answers as the processor does.
    Write(Box<KeyWrite>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Response {
    /// Sent when the link opens, and whenever it changes.
    View(View),
    Answers(Vec<Answer>),
    /// Some of that attempt was not appended: send all that is unanswered again, as a new one.
    Refused {
        attempt: u64,
        why: Busy,
    },
    /// `at_end`: the node has no later output yet. A page that is at the end is sent once at the
    /// least, even if it is empty.
    Outputs {
        stream: u64,
        page: Page,
        at_end: bool,
    },
    TailEnded {
        stream: u64,
        why: TailEnd,
    },
    Status(Box<NodeStatus>),
    /// The order takes effect if the entry of the sender's term at this index commits.
    Ordered(Result<Index, Refusal>),
    /// The request was not understood or not allowed.
    Denied(String),
    Leases(LeaseList),
    Captured(Capture),
    /// Answers [`AdminRequest::Read`].
    Copied(Bytes),
    History(HistoryPage),
    /// [`crate::service::NodeDetails`], as JSON.
    Details(String),
    /// Neither this node nor one that it feeds will replay the entries up to this index.
    SnapshotStored(Index),
    /// Proof of what has committed, for the client to keep and to show to each node that it reaches.
    Receipt(Bytes),
    Outcome {
        entry: Txid,
        committed: bool,
    },
    /// Answers [`AdminRequest::Hold`], with how the application has failed on the entry, if it has.
    Held(Option<String>),
    Skips(Vec<Skip>),
    Access(AccessTable),
}

/// Whom one node takes to hold the roles. The view with the greatest `(term, roster)` is the newest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct View {
    pub term: Term,
    /// Rises with each roster that the node knows of in this term; 0 until it has the first.
    pub roster: Index,
    /// None if it has heard none for T.
    pub sequencer: Option<NodeId>,
    pub processor: Option<NodeId>,
    /// It hears the sequencer and has applied its latest roster, so if that makes it the
    /// processor, it has every output whose message was answered.
    pub current: bool,
    /// Every member's number, name and address, for a client whose cluster file is out of date.
    pub members: Vec<(NodeId, String, String)>,
    /// Those of its latest roster.
    pub voters: NodeSet,
    /// See [`crate::service::Coordination::born`].
    pub born: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Busy {
    #[error("the node is not the sequencer")]
    NotSequencer,
    #[error("the cluster is overloaded")]
    Overloaded,
    #[error("the cluster is short of disk space")]
    NoSpace,
    #[error("a stage downstream is more than stage_backlog behind; start it, or detach it")]
    StageBehind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum TailEnd {
    #[error("the outputs up to index {through} are no longer kept")]
    Gone { through: Index },
    #[error("the node cannot read its outputs: {0}")]
    Unreadable(String),
    #[error(
        "that position is in a history that a takeover or a restore has abandoned: what was read \
         after index {} is no longer part of the log", .0.after
    )]
    Abandoned(Abandoned),
    #[error("the node's outputs differ from the majority's, or from those served before")]
    Diverged,
    #[error("the node's application is behind the others'; see `diarchy status`")]
    Behind,
    /// A client's own conclusion.
    #[error("the node is of release 0.1.0, which has no topics; upgrade it")]
    NoTopics,
}
