//! The requests that any node answers from its own state, with no log entry.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::protocol::Index;
use crate::service::kv::{Item, KeyChange};

/// All but `Changes` see every entry that had committed when they reached the node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Read {
    /// For the application.
    Query(Bytes),
    Get(String),
    /// A page of the keys that begin with `prefix` and follow `after`.
    List {
        prefix: String,
        after: Option<String>,
    },
    /// It is answered once any key has changed after this index, or else in a few seconds.
    Changes {
        prefix: String,
        after: Index,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    Reply(Bytes),
    /// The request is bad, or the application failed on it. Any node would say the same.
    Failed(String),
    /// This node's application cannot answer any query just now.
    Unfit(String),
    Value(Option<Item>),
    /// `changed` is the version of the latest change of any key.
    Page {
        items: Vec<Item>,
        is_last: bool,
        changed: Index,
    },
    /// With the index up to which these are all. None if the node no longer has them.
    Changes(Option<(Vec<KeyChange>, Index)>),
}

impl Read {
    /// What it holds in memory, roughly.
    pub fn size(&self) -> usize {
        match self {
            Self::Query(text) => text.len(),
            Self::Get(key) | Self::Changes { prefix: key, .. } => key.len(),
            Self::List { prefix, after } => prefix.len() + after.as_ref().map_or(0, String::len),
        }
    }
}

impl Found {
    /// No less than its contents take in a message.
    pub fn size(&self) -> usize {
        match self {
            Self::Reply(reply) => reply.len(),
            Self::Failed(why) | Self::Unfit(why) => why.len(),
            Self::Value(item) => item.iter().map(Item::size).sum(),
            Self::Page { items, .. } => items.iter().map(Item::size).sum(),
            Self::Changes(page) => page.iter().flat_map(|it| &it.0).map(KeyChange::size).sum(),
        }
    }
}
