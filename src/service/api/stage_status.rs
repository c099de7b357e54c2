//! What one node says of its application, and of the stages on either side.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::protocol::{Index, NodeId};
use crate::service::Position;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageStatus {
    /// The application's settings that are in force, as JSON.
    pub settings: Option<String>,
    /// Its own cluster file has others.
    pub has_other_settings: bool,
    /// The nodes whose replies or outputs differ from its own, and the entries where that began.
    /// It lists itself if they differ from those that were served before.
    pub differences: Vec<(NodeId, RangeInclusive<Index>)>,
    /// Where its application has stopped for that. It then serves no reply or output.
    pub outvoted: Option<RangeInclusive<Index>>,
    pub last_output: Option<Position>,
    pub upstream: Option<UpstreamStatus>,
    pub downstream: Vec<DownstreamStatus>,
    /// With a stage more than this many bytes behind, it refuses messages.
    pub backlog_limit: u64,
}

/// Only the sequencer reads the upstream, so only its word counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpstreamStatus {
    /// The name by which the upstream knows this stage.
    pub known_as: String,
    pub consumed: Option<Position>,
    /// The upstream's entries from that output to its latest.
    pub lag: Option<u64>,
    pub processor_site: Option<String>,
    /// Why outputs are not coming just now.
    pub waiting: Option<String>,
    /// Why the stage cannot go on without a gap.
    pub stopped: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DownstreamStatus {
    pub name: String,
    /// As last noted in the log, which is up to T late.
    pub consumed: Position,
    /// The bytes of outputs after that.
    pub backlog: u64,
}

/// "at entry 7", or "within entries 7 to 9".
pub fn place_of(entries: &RangeInclusive<Index>) -> String {
    match (entries.start(), entries.end()) {
        (first, last) if first == last => format!("at entry {first}"),
        (first, last) => format!("within entries {first} to {last}"),
    }
}
