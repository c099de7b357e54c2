//! What a reader must be told to understand a model.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Guide {
    /// What may happen in it, each as a phrase.
    pub covers: Vec<String>,
    /// What may not, so that its verdict says nothing of these.
    pub leaves_out: Vec<String>,
    /// Why a flawed model fails, in a sentence without its full stop.
    pub cause: Option<String>,
    /// Why the real system does not, in whole sentences.
    pub remedy: Option<String>,
}

impl Guide {
    pub(super) fn new(covers: &[&str], leaves_out: &[&str]) -> Self {
        let owned = |phrases: &[&str]| phrases.iter().map(ToString::to_string).collect();
        Self { covers: owned(covers), leaves_out: owned(leaves_out), ..Self::default() }
    }

    pub(super) fn flawed(self, cause: impl Into<String>, remedy: &str) -> Self {
        Self { cause: Some(cause.into()), remedy: Some(remedy.into()), ..self }
    }
}
