//! Puts the reason for each roster in the log, for `history`.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Driver, Error, World};
use crate::protocol::{Event, Index, StepDown};
use crate::service::{Election, Internal, Note};

/// Beyond this many that cannot be appended yet, further rosters go without.
const MOST_WAITING: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Notes {
    /// When this node last had a sign of a working sequencer.
    pub(super) last_led: Option<Duration>,
    /// For the roster that follows in the same step.
    election: Option<Election>,
    /// The term's first roster, until it commits, and when the pause before it began.
    pause: Option<(Index, Duration)>,
    waiting: VecDeque<(Index, Note)>,
}

impl<W: World> Driver<W> {
    pub(super) fn take_note_of(&mut self, event: &Event) {
        let notes = &mut self.notes;
        match event {
            Event::Elected { lost, credentials, .. } => {
                notes.election = Some(Election { lost: *lost, credentials: credentials.clone() });
            }
            Event::Roster { index, why, .. } => {
                let election = notes.election.take();
                if election.is_some() {
                    notes.pause = notes.last_led.map(|since| (*index, since));
                }
                if notes.waiting.len() < MOST_WAITING {
                    let note = Note::Reason { sequencer: self.node.id(), why: *why, election };
                    notes.waiting.push_back((*index, note));
                }
            }
            // Its notes go too: under another sequencer, their indexes may hold other entries.
            Event::SteppedDown { why, .. } => {
                let stuck_for = match why {
                    StepDown::LaterTerm | StepDown::Doubt | StepDown::CommitsLost => Duration::ZERO,
                    StepDown::NoQuorum | StepDown::SlowFlush => self.setup.settings.timeout,
                };
                let stopped = self.clock.now.saturating_sub(stuck_for);
                let last_led = Some(notes.pause.map_or(stopped, |(_, since)| since));
                *notes = Notes { last_led, ..Notes::default() };
            }
            _ => {}
        }
    }

    /// A note shares its roster's batch, so it costs no flush of its own. During a handover nothing
    /// may be appended, so none can hold that up.
    pub(super) fn log_notes(&mut self) -> Result<(), Error> {
        let commit = self.node.commit();
        if let Some((index, since)) = self.notes.pause.take_if(|(index, _)| *index <= commit) {
            let length = self.clock.now.saturating_sub(since);
            self.notes.waiting.push_back((index, Note::Paused(length)));
        }
        while self.may_log_note()
            && let Some((index, note)) = self.notes.waiting.pop_front()
        {
            let note = postcard::to_stdvec(&note).expect("a Vec has room");
            self.propose_own(Internal::Note(index).encode(&note))?;
        }
        Ok(())
    }

    /// A commit at the end of a turn can end the pause, or make room.
    pub(super) fn notes_deadline(&self) -> Option<Duration> {
        let has_resumed = self.notes.pause.is_some_and(|(index, _)| index <= self.node.commit());
        (has_resumed || self.may_log_note()).then_some(self.clock.now)
    }

    fn may_log_note(&self) -> bool {
        !self.notes.waiting.is_empty() && self.may_append() && !self.is_choked()
    }
}
