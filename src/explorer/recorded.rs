//! Tells a simulated or real run.

use super::story::Divergence;
use super::telling::{Telling, TooLong};
use super::{Story, StoryError};
use crate::models::{About, Recording};

impl Story {
    /// # Errors
    /// If the run is too long, or the core cannot take one of its steps.
    pub fn of_recording(recording: &Recording) -> Result<Self, StoryError> {
        TooLong::check(recording.moments.len())?;
        let mut narration = recording.narrate()?;
        let (about, parted_at) = (narration.about.clone(), narration.parted_at);
        let about = About { scope: String::new(), ..about };
        let mut telling = Telling::new(about, &narration.nodes, narration.findings.clone());
        let mut micros = Vec::new();
        for told in &mut narration {
            micros.push(told.micros);
            // These violations come only of mixing the steps of two cores.
            let findings = if parted_at.is_some() { Vec::new() } else { told.findings };
            telling.push(&told.step, &[told.node], findings);
        }
        let parting = parted_at.map(|at| Divergence {
            at: Some(at),
            sentence: "a message arrives that this core does not send".into(),
        });
        let cut_short =
            recording.divergences().map(|it| Divergence { at: None, sentence: it.into() });
        Ok(Self {
            micros,
            failure: recording.failure.clone(),
            divergences: parting.into_iter().chain(cut_short).collect(),
            faults: recording.faults().cloned().collect(),
            ..telling.finish()
        })
    }
}
