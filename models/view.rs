//! A model's steps and states as a person sees them. Nodes go by name throughout.

use serde::Serialize;

use super::{Expectation, Properties, Property, Violation};
use crate::protocol::{Index, Term};

/// What a model covers.
#[derive(Clone, Debug, Serialize)]
pub struct About {
    pub name: String,
    /// Where it starts and what may happen, in a sentence or two.
    pub scope: String,
    /// The bounds that were changed from the model's own, as `KEY=VALUE`.
    pub changed_bounds: Vec<String>,
    pub nodes: Vec<Lane>,
    /// All that it checks, witnesses included.
    pub properties: Properties,
    /// What a flawed model is meant to break. It is empty for the rest.
    pub breaks: Properties,
    /// Plain `diarchy check` runs it.
    pub quick: bool,
}

impl About {
    pub fn is_flawed(&self) -> bool {
        !self.breaks.is_empty()
    }
}

/// A node, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Lane {
    pub name: String,
    pub site: String,
    pub standby: bool,
}

/// Something that may happen next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Choice {
    /// Names the action by value, in letters, digits, `.`, `-` and `_`, so it is fit for a URL.
    pub name: String,
    /// The node that it happens to.
    pub node: String,
    pub words: String,
}

/// What one action did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub choice: Choice,
    pub kind: StepKind,
    /// A message may arrive many times or never, and one that was sent before the model's first
    /// state has no step that sends it.
    pub delivered: Option<Letter>,
    pub sent: Vec<Letter>,
    /// What else came of it, each as a phrase: "becomes sequencer of term 2".
    pub outcomes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    Delivery,
    /// A write reached the disk.
    Flush,
    Timer,
    /// The node lost its memory, and perhaps more. The core's models restart it in the same step.
    Crash,
    /// A client's command.
    Proposal,
    /// An operator's order.
    Order,
    /// Other work inside the node, such as the end of a burst or a snapshot.
    Local,
}

/// One message to one node. A delivery equals the letter that was sent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Letter {
    pub from: String,
    pub to: String,
    /// One word for filters: `Sync`, `Heartbeat`, `Ack` and so on.
    pub kind: &'static str,
    /// Short enough for an arrow: `Ack 2:3`.
    pub label: String,
    /// All that it says.
    pub words: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct NodeView {
    pub name: String,
    /// `follower`, `pre-election`, `candidate`, `sequencer` or `down`. A recording also has
    /// `unrecorded`, and the lease models have `acting`, `waiting` and `log`.
    pub role: &'static str,
    /// It takes itself for the processor.
    pub processor: bool,
    pub term: Term,
    pub vote: Option<String>,
    /// The entries that it holds; a snapshot covers any before them.
    pub log: Vec<EntryView>,
    pub flushed: Index,
    pub commit: Index,
    /// Whatever else explains it, as (label, value).
    pub notes: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EntryView {
    pub index: Index,
    pub term: Term,
    pub roster: bool,
    pub words: String,
}

/// One property at one state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub property: Property,
    pub expectation: Expectation,
    pub says: &'static str,
    /// An `always` property is unbroken so far, or a witness has been reached.
    pub is_true: bool,
    /// Present if it is an `always` property and is broken.
    pub violation: Option<Violation>,
}

impl Step {
    /// The step as one sentence, without its full stop.
    pub fn sentence(&self) -> String {
        let mut outcomes = self.outcomes.clone();
        for same in self.sent.chunk_by(|a, b| a.words == b.words) {
            let to: Vec<&str> = same.iter().map(|letter| &*letter.to).collect();
            outcomes.push(format!("sends {} to {}", same[0].label, listed(&to)));
        }
        if outcomes.is_empty() {
            return self.choice.words.clone();
        }
        format!("{}; it {}", self.choice.words, listed(&outcomes))
    }
}

/// `a`, `a and b`, `a, b and c`.
pub(super) fn listed(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match &items[..] {
        [] => "nobody".into(),
        [only] => (*only).into(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}
