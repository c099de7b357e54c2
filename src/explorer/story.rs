//! One run as the page reads it. `assets/story.js` unpacks the same layout.

use serde::Serialize;
use serde_json::Value;

use super::table::{Id, Table};
use super::telling::TooLong;
use crate::models::{
    About, Guard, Guide, Misstep, ModelError, Property, Report, StepKind, Trace, TraceError,
    Verdict, Violation,
};
use crate::protocol::{Index, Term};

#[derive(Debug, thiserror::Error)]
pub enum StoryError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(transparent)]
    TooLong(#[from] TooLong),
}

/// A run of a model, a simulation or a real cluster.
///
/// Steps count from 1, and step 0 is the first state. A lane is a place in [`About::nodes`].
#[derive(Serialize)]
pub struct Story {
    pub(super) about: About,
    pub(super) guide: Guide,
    /// The names of the steps, if the run is a model's and so can be branched.
    pub(super) actions: Option<Vec<String>>,
    pub(super) check: Option<CheckSummary>,
    /// Why the run ends sooner than was asked.
    pub(super) notice: Option<String>,
    /// What went wrong at a recording's end, which may be outside the core.
    pub(super) failure: Option<String>,
    /// Why a recording cannot be trusted to be a run of this core.
    pub(super) divergences: Vec<Divergence>,
    /// What was done to the cluster of a recording.
    pub(super) faults: Vec<String>,
    /// The steps in which a model's flaw shows.
    pub(super) remarks: Vec<(usize, String)>,
    /// One for the first state and one for each step, if the model has any.
    pub(super) pictures: Vec<Value>,
    /// When each step of a recording was taken. A model has no time.
    pub(super) micros: Vec<u64>,
    pub(super) properties: Vec<Truth>,
    /// The view of each lane at step 0.
    pub(super) start: Vec<Id>,
    pub(super) steps: Vec<PackedStep>,
    #[serde(flatten)]
    pub(super) tables: Tables,
}

#[derive(Serialize)]
pub(super) struct Divergence {
    /// From this step on, no property can be judged.
    pub at: Option<usize>,
    pub sentence: String,
}

#[derive(Default, Serialize)]
pub(super) struct Tables {
    pub texts: Table<String>,
    pub lists: Table<Vec<Id>>,
    /// From and to as lanes; kind, label and words as texts.
    pub letters: Table<[Id; 5]>,
    /// Index, term, whether it is a roster, and its words.
    pub entries: Table<(Index, Term, bool, Id)>,
    pub views: Table<PackedView>,
}

/// Lane, role, processor, term, vote, log, flushed, commit, and notes as a list of texts in pairs.
pub(super) type PackedView = (Id, Id, bool, Term, Option<Id>, Id, Index, Index, Id);

pub(super) struct PackedStep {
    pub lane: Id,
    pub kind: StepKind,
    pub words: Id,
    /// A list of texts.
    pub outcomes: Id,
    /// The letter that it delivers, and the step that sent it, which is 0 if none did.
    pub got: Option<(Id, Id)>,
    /// A list of letters.
    pub sent: Id,
    /// Those of `sent` that never arrive.
    pub lost: Id,
    /// A list of the views that differ from the step before.
    pub changed: Id,
    /// It only sends, answers or hears a heartbeat.
    pub is_routine: bool,
}

impl Serialize for PackedStep {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { lane, kind, words, outcomes, got, sent, lost, changed, is_routine } = self;
        (lane, kind, words, outcomes, got, sent, lost, changed, u8::from(*is_routine))
            .serialize(serializer)
    }
}

/// One property over the whole run.
#[derive(Serialize)]
pub(super) struct Truth {
    pub name: Property,
    pub says: &'static str,
    pub witness: bool,
    /// From each of these steps on, it is true or false, with what broke it.
    pub changes: Vec<(usize, bool, Option<Breach>)>,
}

#[derive(Serialize)]
pub(super) struct Breach {
    #[serde(flatten)]
    violation: Violation,
    /// If it is a guard of the proof that was broken: whether that rests on the node's `ballot` or
    /// on its `log`.
    guard_reads: Option<&'static str>,
}

impl From<Violation> for Breach {
    fn from(violation: Violation) -> Self {
        use Guard::*;
        let guard_reads = Misstep::guard_in(&violation.sentence).map(|guard| match guard {
            TermRises | OneVote | StandsOnce | VoteTerm | Stood | MajorityVoted | Leads
            | SyncTerm | SourceTerm | AckTerm | CommitTerm | TestifyTerm | NothingLater => "ballot",
            _ => "log",
        });
        Self { violation, guard_reads }
    }
}

/// What a check of the whole model found.
#[derive(Clone, Serialize)]
pub(super) struct CheckSummary {
    pub verdict: Verdict,
    /// False if it was cut off before a verdict, or before a path to the violation that it found.
    pub is_whole: bool,
    pub states: u64,
    /// The witnesses that no state reaches.
    pub unreached: Vec<Property>,
    /// The counterexample.
    pub actions: Option<Vec<String>>,
    pub shortest: bool,
}

impl CheckSummary {
    pub fn new(about: &About, report: &Report) -> Self {
        let found = report.counterexample.as_ref();
        Self {
            verdict: report.verdict,
            is_whole: is_whole(report),
            states: report.states,
            unreached: report
                .those(Verdict::Violated)
                .iter()
                .filter(|it| it.is_witness())
                .collect(),
            actions: found.map(|it| Trace::new(about, &it.steps).actions),
            shortest: found.is_some_and(|it| it.shortest),
        }
    }
}

fn is_whole(report: &Report) -> bool {
    let lacks_path = !report.those(Verdict::Violated).invariants().is_empty();
    report.counterexample.is_some() || report.verdict != Verdict::CutOff && !lacks_path
}

impl Story {
    /// Whether it comes of a check that ended before it had something to show.
    pub fn is_cut_off(&self) -> bool {
        self.check.as_ref().is_some_and(|check| !check.is_whole)
    }
}
