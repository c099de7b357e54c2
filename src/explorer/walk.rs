//! Takes named actions in a model.

use std::sync::Arc;

use serde::Serialize;

use super::story::CheckSummary;
use super::telling::{Telling, TooLong};
use super::{Story, StoryError};
use crate::models::{self, Choice, Model, Position, Report, Trace, TraceError};

/// An action that may be taken next.
#[derive(Serialize)]
pub struct Offer {
    #[serde(flatten)]
    choice: Choice,
    /// With all that comes of it.
    sentence: String,
}

impl Story {
    /// # Errors
    /// If there is no such model, or a step does not apply.
    pub fn of_trace(trace: &Trace) -> Result<Self, StoryError> {
        let model = models::find(&trace.model, &trace.bounds)?;
        let (story, stale) = walk(&*model, &trace.actions)?;
        stale.map_or(Ok(story), |stale| Err(stale.into()))
    }

    /// The report's counterexample, or else the model's first state, with the verdict.
    ///
    /// # Errors
    /// If the counterexample is too long.
    pub fn of_check(model: &dyn Model, report: &Report) -> Result<Self, StoryError> {
        let check = CheckSummary::new(model.about(), report);
        let (story, _) = walk(model, check.actions.as_deref().unwrap_or_default())?;
        Ok(Self { check: Some(check), ..story })
    }
}

/// The story as far as the actions apply, and why it goes no further. An old link is still worth
/// showing up to there.
pub fn walk(model: &dyn Model, actions: &[String]) -> Result<(Story, Option<TraceError>), TooLong> {
    TooLong::check(actions.len())?;
    let mut at = model.start();
    let mut telling = Telling::new(model.about().clone(), &at.nodes(), at.findings());
    let (guide, mut stale) = (model.guide(), None);
    let (mut remarks, mut pictures) = (Vec::new(), Vec::from_iter(at.picture()));
    for (number, action) in (1..).zip(actions) {
        let Some((step, next)) = at.take(action) else {
            let action = action.escape_debug().take(200).collect();
            stale = Some(TraceError::Stale { number, action });
            break;
        };
        if guide.cause.is_some() {
            remarks.extend(at.remark(action).map(|remark| (number, remark)));
        }
        at = next;
        pictures.extend(at.picture());
        telling.push(&step, &at.nodes(), at.findings());
    }
    let mut story = Story { guide, remarks, pictures, ..telling.finish() };
    story.actions = Some(actions[..story.steps.len()].into());
    story.notice = stale.as_ref().map(ToString::to_string);
    Ok((story, stale))
}

/// The state that the trace ends in.
pub fn end_of(model: &dyn Model, trace: &Trace) -> Result<Arc<dyn Position>, TraceError> {
    Ok(trace.replay(model)?.positions.swap_remove(trace.actions.len()))
}

pub fn offers(at: &dyn Position) -> Vec<Offer> {
    let offer =
        |choice: Choice| Some(Offer { sentence: at.take(&choice.name)?.0.sentence(), choice });
    at.choices().into_iter().filter_map(offer).collect()
}
