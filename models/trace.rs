//! Saved paths through a model.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{About, Model, Position, Step};

pub(super) const FORMAT: &str = "diarchy-trace";
pub(super) const VERSION: u32 = 1;

/// A path as named actions, so that it means the same after the code has changed, or else fails
/// at a step that can be named.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub model: String,
    /// The bounds that were changed from the model's own, as `KEY=VALUE`.
    #[serde(default)]
    pub bounds: Vec<String>,
    /// Each is a [`super::Choice::name`].
    pub actions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: String,
    version: u32,
    #[serde(flatten)]
    body: T,
}

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is not a whole trace ({0}); save it again with `diarchy check --trace-out`")]
    Damaged(String),
    #[error("it is a trace of version {0}, and this program reads version {VERSION}; upgrade it")]
    Version(u32),
    #[error(
        "step {number}, `{action}`, no longer applies: the code or the model has changed since \
         the trace was saved; check the model again for a new one"
    )]
    Stale { number: usize, action: String },
}

/// A trace, taken step by step.
pub struct Replay {
    pub steps: Vec<Step>,
    /// The first state, then the one after each step.
    pub positions: Vec<Arc<dyn Position>>,
}

impl Trace {
    /// A trace file may not be longer, in bytes.
    pub const MAX_BYTES: usize = 16 << 20;

    pub fn new(about: &About, steps: &[Step]) -> Self {
        Self {
            model: about.name.clone(),
            bounds: about.changed_bounds.clone(),
            actions: steps.iter().map(|it| it.choice.name.clone()).collect(),
        }
    }

    pub fn to_json(&self) -> String {
        let file = Versioned { format: FORMAT.into(), version: VERSION, body: self };
        serde_json::to_string_pretty(&file).expect("strings serialise") + "\n"
    }

    /// # Errors
    /// If the file cannot be read, or is not a trace of a version that this program reads.
    pub fn read(path: &Path) -> Result<Self, TraceError> {
        let mut json = Vec::new();
        File::open(path)?.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut json)?;
        Self::from_json(&json)
    }

    /// # Errors
    /// If the bytes are not a trace of a version that this program reads.
    pub fn from_json(json: &[u8]) -> Result<Self, TraceError> {
        #[derive(Deserialize)]
        struct Anything {}

        if json.len() > Self::MAX_BYTES {
            return Err(TraceError::Damaged("it is longer than 16 MiB".into()));
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let damaged = |error: serde_json::Error| TraceError::Damaged(error.to_string());
        let head: Versioned<Anything> = serde_json::from_slice(json).map_err(damaged)?;
        if head.format != FORMAT {
            let cause = format!("its format is {:?}", head.format);
            return Err(TraceError::Damaged(cause));
        }
        if head.version != VERSION {
            return Err(TraceError::Version(head.version));
        }
        serde_json::from_slice(json).map_err(damaged)
    }

    /// Takes the actions in `model`, which [`super::find`] gives for [`Self::model`] and
    /// [`Self::bounds`].
    ///
    /// # Errors
    /// [`TraceError::Stale`] names the first step that does not apply.
    pub fn replay(&self, model: &dyn Model) -> Result<Replay, TraceError> {
        let mut steps = Vec::new();
        let mut positions = vec![model.start()];
        for (done, action) in self.actions.iter().enumerate() {
            let (step, next) = positions[done].take(action).ok_or(TraceError::Stale {
                number: done + 1,
                action: action.escape_debug().take(200).collect(),
            })?;
            steps.push(step);
            positions.push(next);
        }
        Ok(Replay { steps, positions })
    }
}
