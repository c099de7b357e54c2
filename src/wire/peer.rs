//! The words in which an endpoint and its owner talk.

use std::net::SocketAddr;

use bytes::Bytes;

use super::PublicKey;
use crate::protocol::NodeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Peer {
    Node(NodeId),
    Client(LinkId),
}

/// Names one link from a client. A client that connects again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId {
    pub number: u64,
    /// It proved that it holds the node key.
    pub operator: bool,
}

/// What a message between nodes may wait behind. Order holds within a class only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Small and urgent: signs of life, acknowledgements and elections.
    Control,
    /// The entries of the log.
    Replication,
    /// Snapshots and copies of outputs.
    Bulk,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Opened {
        peer: Peer,
        address: SocketAddr,
        hello: Bytes,
        /// A named client has proved that it holds the key with this public half.
        key: Option<PublicKey>,
    },
    Message {
        peer: Peer,
        bytes: Bytes,
    },
    /// Of the messages sent to `peer` so far, some last ones may never arrive. It also comes with
    /// no `Opened` before it, when messages have waited too long for a link to open.
    Closed {
        peer: Peer,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    #[error("the link's queue is full")]
    Full,
    #[error("the message is longer than 4 MiB")]
    TooLong,
    /// The peer is unknown, or its [`Event::Closed`] has yet to be polled.
    #[error("there is no link to that peer")]
    NoLink,
}

/// Why the calls from a peer's address cannot be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    Key,
    Cluster,
    Version,
    /// They are meant for a node with another number.
    Number,
}

/// Datagrams for one address, end to end. Each is `stride` bytes long, but the last may be shorter.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub to: SocketAddr,
    pub bytes: &'a [u8],
    pub stride: usize,
}

impl<'a> Run<'a> {
    pub fn datagrams(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        self.bytes.chunks(self.stride)
    }
}
