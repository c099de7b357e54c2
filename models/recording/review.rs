//! Takes a whole recording through the core, and says what it shows.

use std::collections::HashSet;

use super::{Happening, Playback, Recording};
use crate::models::{TraceError, Violation};
use crate::protocol::{Effect, Event, Index, Input, NodeSet};

pub struct Review {
    pub elections: u64,
    pub committed: Index,
    pub violations: Vec<Violation>,
    /// In place of violations that come only of mixing two cores' steps: where those part.
    pub parted_at: Option<usize>,
}

impl Review {
    pub fn of(recording: &Recording) -> Result<Self, TraceError> {
        let (mut playback, mut elections) = (Playback::new(recording), 0);
        while playback.advance()?.is_some() {
            let is_election =
                |effect: &&Effect| matches!(effect, Effect::Report(Event::Elected { .. }));
            elections += playback.effects().iter().filter(is_election).count() as u64;
        }
        let invariants = playback.invariants();
        let parted_at = parting(recording, &playback)?;
        let violations =
            if parted_at.is_none() { invariants.violations().into() } else { Vec::new() };
        Ok(Self { elections, committed: invariants.committed().index, violations, parted_at })
    }
}

/// The first step, up to the first violation, at which a message arrives that this core never sent.
/// A trace holds no effects, so only that shows that a core with other rules made it.
/// It is sought only if `played`, which has reached the end, seems to break a property.
pub(super) fn parting(
    recording: &Recording,
    played: &Playback,
) -> Result<Option<usize>, TraceError> {
    if played.invariants().violations().is_empty() {
        return Ok(None);
    }
    let nodes = |test: fn(&Happening) -> bool| -> NodeSet {
        recording.moments.iter().filter(|it| test(&it.what)).map(|it| it.node).collect()
    };
    let seen_whole = nodes(|it| matches!(it, Happening::Start(..)))
        .minus(nodes(|it| matches!(it, Happening::Resume(..) | Happening::Unrecorded)));
    let (mut playback, mut sent, mut step) = (Playback::new(recording), HashSet::new(), 0);
    while playback.invariants().violations().is_empty()
        && let Some(moment) = playback.advance()?
    {
        step += 1;
        if let Happening::Input(Input::Message(mail)) = &moment.what
            && seen_whole.contains(mail.from)
            && !sent.contains(&(mail.from, mail.message.clone()))
        {
            return Ok(Some(step));
        }
        for effect in playback.effects() {
            if let Effect::Send { message, .. } = effect {
                sent.insert((moment.node, message.clone()));
            }
        }
    }
    Ok(None)
}
