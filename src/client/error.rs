//! What can go wrong for a client.

use std::io;

use super::{Ended, NotTaken, Stall};
use crate::protocol::Refusal;
use crate::service::TailEnd;
use crate::service::access::Forbidden;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Config(#[from] crate::config::Error),
    #[error("cannot use the network")]
    Network(#[from] io::Error),
    /// Nothing is lost: each call says what may be done next.
    #[error("{0}")]
    TimedOut(Stall),
    #[error(transparent)]
    NotTaken(#[from] NotTaken),
    #[error(transparent)]
    Ended(#[from] Ended),
    #[error("the message committed, but its reply is no longer kept")]
    ReplyForgotten,
    #[error(transparent)]
    Tail(#[from] TailEnd),
    #[error(transparent)]
    Terms(#[from] crate::service::leases::BadTerms),
    #[error("the order was refused: {}", explain(*.0))]
    Refused(Refusal),
    #[error("the node does not allow that: {0}")]
    Denied(String),
    #[error("the order was sent but not answered; see from the status whether it took effect")]
    OrderInDoubt,
    #[error("{}", Stall::Superseded)]
    Superseded,
    #[error("the query failed: {0}")]
    QueryFailed(String),
    /// Neither the processor's application nor the sequencer's can answer queries just now.
    #[error("{0}")]
    ApplicationDown(String),
    #[error(transparent)]
    Key(#[from] crate::service::kv::BadKey),
    #[error(transparent)]
    Rejected(#[from] crate::service::kv::Rejection),
    /// The client is revoked, or lacks a right. A message that was already sent may have committed.
    #[error(transparent)]
    Forbidden(#[from] Forbidden),
}

impl Error {
    /// For a wait that has ended with no answer.
    pub(super) fn stalled(stall: Stall) -> Self {
        stall.forbidden().map_or(Self::TimedOut(stall), Self::Forbidden)
    }
}

fn explain(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::NotSequencer => "the node is not the sequencer",
        Refusal::HandingOver => "the sequencer is handing over",
        Refusal::Overloaded => "the cluster is overloaded",
        Refusal::ChangePending => "an earlier change has not committed",
        Refusal::NoSuchMember => "there is no such member",
        Refusal::AlreadyMember => "a member already has that name or address",
        Refusal::TooManyMembers => "the cluster has as many members as it may",
        Refusal::IsSequencer => "that node is the sequencer; switch over first",
        Refusal::UnfitSuccessor => "that node is not a voter that is in touch and willing",
        Refusal::WouldLoseQuorum => "the voters in touch would be no quorum",
        Refusal::WouldLoseSite => "the members would span fewer sites than min_sites",
    }
}
