//! One run of a cluster, simulated or real, as the inputs that its cores were given.

mod file;
mod narration;
mod playback;
mod review;
mod stored;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use file::TraceFile;
pub use narration::{Narration, Told};
pub use playback::Playback;
pub use review::Review;

use crate::protocol::{Durable, Incarnation, Input, Node, NodeId, Roster, Settings};

/// The effects are left out, since the core gives them again: see [`Playback`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// What it is a run of, such as `seed 17`.
    pub title: String,
    /// What was done to the cluster, a sentence for each.
    pub notes: Vec<String>,
    /// What went wrong at its end. That may be outside the core, such as in a client.
    pub failure: Option<String>,
    pub founding: Roster,
    pub settings: Settings,
    /// Every message is sent before it arrives, unless its sender's steps are missing.
    pub moments: Vec<Moment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// Microseconds since the run began. It never falls.
    pub micros: u64,
    pub node: NodeId,
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Happening {
    /// The node starts from its disk.
    Start(Incarnation, Box<Durable>, Box<Settings>),
    /// Its record begins midway, in this state.
    Resume(Box<Node>, Box<Settings>),
    Input(Input),
    /// It crashes or stops.
    Stop,
    /// Its record ends, though it may have gone on.
    Unrecorded,
}

/// Saved traces hold it, at the start of a note.
const DIVERGED: &str = "Diverged: ";

impl Recording {
    /// Notes that the steps of `node` end early, where this core gave other effects than its record.
    pub fn note_divergence(&mut self, node: &str, steps: u64) {
        let what =
            format!("after {steps} steps, the core did not do what the record of {node} says");
        self.notes.push(format!("{DIVERGED}{what}"));
    }

    /// What [`Self::note_divergence`] has noted.
    pub fn divergences(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().filter_map(|note| note.strip_prefix(DIVERGED))
    }

    /// The other notes.
    pub fn faults(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().filter(|note| !note.starts_with(DIVERGED))
    }
}

impl Moment {
    pub fn time(&self) -> Duration {
        Duration::from_micros(self.micros)
    }
}
