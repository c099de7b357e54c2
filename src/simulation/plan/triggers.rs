//! The delicate moments that a fault can lie in wait for.

use crate::protocol::{Effect, Event, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Endorses,
    Stands,
    Votes,
    IsElected,
    AppendsRoster,
    HandsOver,
    Flushes,
    Commits,
    Restores,
}

impl Trigger {
    pub(crate) const ALL: [Self; 9] = [
        Self::Endorses,
        Self::Stands,
        Self::Votes,
        Self::IsElected,
        Self::AppendsRoster,
        Self::HandsOver,
        Self::Flushes,
        Self::Commits,
        Self::Restores,
    ];

    pub(crate) fn of(effect: &Effect) -> Option<Self> {
        Some(match effect {
            Effect::Send { message: Message::Endorse { .. }, .. } => Self::Endorses,
            Effect::Send { message: Message::RequestVote { .. }, .. } => Self::Stands,
            Effect::Send { message: Message::Vote { .. }, .. } => Self::Votes,
            Effect::Send { message: Message::Handover { .. }, .. } => Self::HandsOver,
            Effect::Send { message: Message::Commit { .. }, .. } => Self::Commits,
            Effect::Report(Event::Elected { .. }) => Self::IsElected,
            Effect::Report(Event::Roster { .. }) => Self::AppendsRoster,
            Effect::Flush(_) => Self::Flushes,
            Effect::Restore(_) => Self::Restores,
            _ => return None,
        })
    }

    pub(crate) fn bit(self) -> u16 {
        1 << self as u16
    }
}
