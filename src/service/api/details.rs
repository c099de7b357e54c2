//! What a node says of itself beyond its [`crate::service::NodeStatus`].
//!
//! It travels as JSON. A reader skips the fields that it does not know, and takes the default for
//! those that are missing, so a field or a kind of condition can be added in any release.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::meters::Timing;
use crate::protocol::{Index, NodeId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NodeDetails {
    pub version: String,
    /// Those that it runs with, as the cluster file names and writes them.
    pub settings: BTreeMap<String, String>,
    /// What is wrong with it.
    pub conditions: Vec<Condition>,
    /// What it knows to be wrong with the peers to which it has no link.
    pub peers: Vec<(NodeId, Condition)>,
    /// How many sends the kernel has refused since the node started.
    pub failed_sends: Option<u64>,
    /// If it refuses messages for want of space, the disk in question is another node's.
    pub has_space: bool,
    /// The last entry that its application has finished.
    pub processed: Option<Index>,
    /// The latest entry that ordered a skip.
    pub last_skip: Option<Index>,
    /// Since it started. A commit counts on the sequencer, from append to apply.
    pub commits: Timing,
    pub flushes: Timing,
}

impl NodeDetails {
    /// How an application failed may quote its settings, or another client's message.
    pub(crate) fn hide_app_settings(&mut self) {
        self.settings.remove("app_settings");
        for failure in
            self.conditions.iter_mut().filter(|it| it.kind == Condition::APPLICATION_FAILED)
        {
            failure.cause.truncate(failure.cause.find(':').unwrap_or(failure.cause.len()));
        }
    }
}

/// Something that needs an operator's attention. `status` prints it as `NAME CAUSE; REMEDY`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Condition {
    /// A word for scripts, such as `port_refused`.
    pub kind: String,
    /// The rest of a sentence that begins with the node's name.
    pub cause: String,
    /// `status` puts the cluster folder in place of `{dir}`, and the node's name for `{name}`.
    pub remedy: String,
    /// The node cannot be relied on for a quorum.
    pub uncounted: bool,
    /// No message is answered while this lasts, so `status` gives it as the reason, and exits 1.
    pub stops_commits: bool,
}

impl Condition {
    /// The kind of a node that holds commits which the rest have lost.
    pub(crate) const KEEPS_LOST_COMMITS: &str = "keeps_lost_commits";
    pub(crate) const APPLICATION_FAILED: &str = "application_failed";

    pub fn new(kind: &str, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind: kind.into(), cause: cause.into(), remedy: remedy.into(), ..Self::default() }
    }

    #[must_use]
    pub fn uncounted(self) -> Self {
        Self { uncounted: true, ..self }
    }

    #[must_use]
    pub fn stopping_commits(self) -> Self {
        Self { stops_commits: true, ..self }
    }

    /// The node's data folder is not the one that the roster records.
    pub(crate) fn impostor() -> Self {
        Self::new(
            "impostor",
            "has another data folder than the one it joined with, so it is not counted",
            "stop it, run `diarchy member replace {dir} {name}`, and start it again",
        )
    }
}
