//! Puts the reason for each roster in the log, for `history`.

use std::collections::VecDeque;
use std::time::Duration;

use crate::protocol::{Event, Index, StepDown, Timer};
use crate::server::Context;
use crate::server::admission::EntryClass;
use crate::service::{Election, Internal, Note};

/// Beyond this many that cannot be appended yet, further rosters go without.
const MOST_WAITING: usize = 16;

#[derive(Debug, Default)]
pub struct RosterReasons {
    /// When this node last had a sign of a working sequencer.
    last_led: Option<Duration>,
    /// For the roster that follows in the same step.
    election: Option<Election>,
    /// The term's first roster, until it commits, and when the pause before it began.
    pause: Option<(Index, Duration)>,
    waiting: VecDeque<(Index, Note)>,
}

impl RosterReasons {
    pub fn on_timer_set(&mut self, cx: &Context, timer: Timer) {
        if timer == Timer::NoSequencer && cx.node().sequencer().is_some() {
            self.last_led = Some(cx.now());
        }
    }

    pub fn on_event(&mut self, cx: &Context, event: &Event) {
        match event {
            Event::Elected { lost, credentials, .. } => {
                self.election = Some(Election { lost: *lost, credentials: credentials.clone() });
            }
            Event::Roster { index, why, .. } => {
                let election = self.election.take();
                if election.is_some() {
                    self.pause = self.last_led.map(|since| (*index, since));
                }
                if self.waiting.len() < MOST_WAITING {
                    let note = Note::Reason { sequencer: cx.node().id(), why: *why, election };
                    self.waiting.push_back((*index, note));
                }
            }
            // Its notes go too: under another sequencer, their indexes may hold other entries.
            Event::SteppedDown { why, .. } => {
                let stuck_for = match why {
                    StepDown::LaterTerm | StepDown::Doubt | StepDown::CommitsLost => Duration::ZERO,
                    StepDown::NoQuorum | StepDown::SlowFlush => cx.timeout(),
                };
                let stopped = cx.now().saturating_sub(stuck_for);
                let last_led = Some(self.pause.map_or(stopped, |(_, since)| since));
                *self = Self { last_led, ..Self::default() };
            }
            _ => {}
        }
    }

    /// A note shares its roster's batch, so it costs no flush of its own. During a handover nothing
    /// may be appended, so none can hold that up.
    pub fn propose(&mut self, cx: &mut Context) {
        if let Some((index, since)) = self.pause.take_if(|(index, _)| *index <= cx.node().commit())
        {
            self.waiting.push_back((index, Note::Paused(cx.now().saturating_sub(since))));
        }
        while self.may_propose(cx)
            && let Some((index, note)) = self.waiting.pop_front()
        {
            let note = postcard::to_stdvec(&note).expect("a Vec has room");
            cx.propose_own(EntryClass::Mark, Internal::Note(index).encode(&note));
        }
    }

    /// A commit at the end of a turn can end the pause, or make room.
    pub fn deadline(&self, cx: &Context) -> Option<Duration> {
        let has_resumed = self.pause.is_some_and(|(index, _)| index <= cx.node().commit());
        (has_resumed || self.may_propose(cx)).then_some(cx.now())
    }

    fn may_propose(&self, cx: &Context) -> bool {
        !self.waiting.is_empty() && cx.may_propose(EntryClass::Mark).is_ok()
    }
}
