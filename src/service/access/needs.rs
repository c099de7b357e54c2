//! The right that each request needs. The match is exhaustive, so a new request must name one.

use std::fmt;

use crate::service::{Read, Request};

/// Why a node serves no reader just now. Clients compare it, so it must not change.
pub const OUT_OF_TOUCH: &str = "the node is out of touch with its cluster, and cannot tell \
    whether this client has been revoked; to read it all the same, use a folder that has node.key";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Need {
    /// The right to read, if only some topics.
    Read,
    /// The right to read, with no limit to some topics.
    ReadAll,
    Submit,
    Lease,
    /// Either of [`Self::ReadAll`] and [`Self::Lease`].
    ListLeases,
    NodeKey,
}

/// Why a client may not make a request. It travels as its text, in a denial, which a client of any
/// release can show. So the texts must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Forbidden {
    Revoked,
    Lacks(Need),
    /// It may read none of the topics that it has asked for.
    OtherTopics,
}

impl Need {
    /// Nothing in the log would stop a revoked client from doing this.
    pub fn is_to_read(self) -> bool {
        matches!(self, Self::Read | Self::ReadAll | Self::ListLeases)
    }
}

impl Forbidden {
    /// The refusal that a denial's text stands for, if a grant could lift it.
    pub fn in_denial(text: &str) -> Option<Self> {
        let needs = [Need::Read, Need::ReadAll, Need::Submit, Need::Lease, Need::ListLeases];
        let mut all = needs.into_iter().map(Self::Lacks).chain([Self::Revoked, Self::OtherTopics]);
        all.find(|it| it.to_string() == text)
    }
}

impl fmt::Display for Forbidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self {
            Self::Revoked => "this client's access has been revoked",
            Self::OtherTopics => "this client lacks the right `read` for those topics",
            Self::Lacks(Need::Read) => "this client lacks the right `read`",
            Self::Lacks(Need::ReadAll) => "this client lacks the right `read` for all topics",
            Self::Lacks(Need::Submit) => "this client lacks the right `submit`",
            Self::Lacks(Need::Lease) => "this client lacks the right `lease`",
            Self::Lacks(Need::ListLeases) => {
                "this client lacks the right `lease`, and the right `read` for all topics"
            }
            Self::Lacks(Need::NodeKey) => {
                return f.write_str("changing the cluster needs the node key");
            }
        };
        write!(f, "{cause}; an operator gives access with `diarchy access grant`")
    }
}

impl std::error::Error for Forbidden {}

impl<B> Request<B> {
    /// None if any client may make it.
    pub fn need(&self) -> Option<Need> {
        Some(match self {
            Self::Propose { .. } => Need::Submit,
            // How the cluster is doing, and the flow of a stream that has been let in.
            Self::Status
            | Self::Details
            | Self::History { .. }
            | Self::Skips
            | Self::Receipt(_)
            | Self::Outcome(_)
            | Self::Credit(_)
            | Self::EndTail => return None,
            // A stream carries only the topics that its client may read.
            Self::Tail { .. } | Self::TailTopics { .. } => Need::Read,
            Self::Consumed { .. } | Self::Progress { .. } => Need::ReadAll,
            // No key is empty, so this shows only an index, which a writer of keys needs.
            Self::Read { read: Read::Get(key), .. } if key.is_empty() => Need::ListLeases,
            // Neither the application's state nor the keys have topics.
            Self::Read {
                read: Read::Query(_) | Read::Get(_) | Read::List { .. } | Read::Changes { .. },
                ..
            } => Need::ReadAll,
            Self::Lease(_) | Self::Mark(_) | Self::Write(_) => Need::Lease,
            Self::Leases { .. } => Need::ListLeases,
            Self::Order(_)
            | Self::Admin(_)
            | Self::Detach(_)
            | Self::Snapshot { .. }
            | Self::ChangeAccess(_)
            | Self::ListAccess => Need::NodeKey,
        })
    }
}
