//! What a client may do.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Need;
use crate::service::Topics;

/// The name of whoever holds the shared `client.key`.
pub const DEFAULT_CLIENT: &str = "default";

/// With these limits, the whole table fits in one message.
pub const MAX_CLIENTS: usize = 1024;
const LONGEST_NAME: usize = 64;
const MOST_TOPICS: usize = 16;
const LONGEST_TOPIC: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub read: bool,
    pub submit: bool,
    /// It may write keys too.
    pub lease: bool,
    /// If there are any, it reads only the outputs whose topic begins with one of these.
    pub topics: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadGrant {
    #[error(
        "a client's name is up to {LONGEST_NAME} of A-Z, a-z, 0-9, '-', '_' and '.', and starts \
         with a letter or digit"
    )]
    Name,
    #[error("the name {DEFAULT_CLIENT} stands for the shared client.key; choose another")]
    Reserved,
    #[error("a client needs at least one right")]
    NoRight,
    #[error("topics limit the right to read, which is not among the rights; add it")]
    TopicsWithoutRead,
    #[error("give up to {MOST_TOPICS} topics, each of 1 to {LONGEST_TOPIC} bytes")]
    Topics,
    #[error("a client with another key has that name")]
    NameTaken,
    #[error("that key is another client's, or has been revoked")]
    KeyTaken,
    #[error("the cluster has {MAX_CLIENTS} named clients already")]
    Full,
}

impl Rights {
    pub const ALL: Self = Self { read: true, submit: true, lease: true, topics: Vec::new() };

    pub fn meet(&self, need: Need) -> bool {
        let reads_all = self.read && self.topics.is_empty();
        match need {
            Need::Read => self.read,
            Need::ReadAll => reads_all,
            Need::Submit => self.submit,
            Need::Lease => self.lease,
            Need::ListLeases => self.lease || reads_all,
            Need::NodeKey => false,
        }
    }

    /// Those that it may read, if not all.
    pub fn topic_limit(&self) -> Option<Topics> {
        // A list that is too long was never granted, and would let nothing through.
        (!self.topics.is_empty()).then(|| Topics::new(&self.topics).unwrap_or_default())
    }

    /// As `access grant --may` takes them.
    pub fn names(&self) -> Vec<&'static str> {
        let all = [("read", self.read), ("submit", self.submit), ("lease", self.lease)];
        all.into_iter().filter_map(|(name, is_held)| is_held.then_some(name)).collect()
    }

    /// Whether a client of this name could have them, in any cluster.
    pub fn check(&self, name: &str) -> Result<(), BadGrant> {
        let is_plain = name.len() <= LONGEST_NAME
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let fits = |topic: &String| (1..=LONGEST_TOPIC).contains(&topic.len());
        let faults = [
            (!is_plain, BadGrant::Name),
            (name == DEFAULT_CLIENT, BadGrant::Reserved),
            (self.names().is_empty(), BadGrant::NoRight),
            (!self.read && !self.topics.is_empty(), BadGrant::TopicsWithoutRead),
            (self.topics.len() > MOST_TOPICS || !self.topics.iter().all(fits), BadGrant::Topics),
        ];
        faults
            .into_iter()
            .try_for_each(|(applies, fault)| if applies { Err(fault) } else { Ok(()) })
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().join(","))
    }
}
