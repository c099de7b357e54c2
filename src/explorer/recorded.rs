//! Tells a simulated or real run.

use super::telling::{Telling, TooLong};
use super::{Story, StoryError};
use crate::models::Recording;

impl Story {
    /// # Errors
    /// If the run is too long, or the core cannot take one of its steps.
    pub fn of_recording(recording: &Recording) -> Result<Self, StoryError> {
        TooLong::check(recording.moments.len())?;
        let narration = recording.narrate()?;
        let mut about = narration.about.clone();
        // The failure is the page's headline, so the scope need not repeat it.
        about.scope = recording.notes.iter().map(|note| format!("{note}. ")).collect();
        let mut telling = Telling::new(about, &[], narration.findings.clone());
        let mut micros = Vec::new();
        for told in narration {
            micros.push(told.micros);
            telling.push(&told.step, &[told.node], told.findings);
        }
        Ok(Self { micros, failure: recording.failure.clone(), ..telling.finish() })
    }
}
