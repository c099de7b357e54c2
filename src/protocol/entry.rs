//! What a log holds.

use alloc::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Member, Roster, Term, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    pub term: Term,
    /// When the sequencer appended it. Compare times only within one term.
    pub time: Time,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Opaque to the core; the replicated service gives it meaning.
    Command(Bytes),
    /// In force from its own index on, as soon as a node appends it.
    Roster(Arc<Roster>),
}

impl Entry {
    /// Counted for every entry, so that limits in bytes also bound a flood of empty commands.
    pub const OVERHEAD: usize = 64;

    /// What the entry counts for against the [`super::Limits`].
    #[inline]
    pub fn weight(&self) -> usize {
        let text = |member: &Member| member.name.len() + member.site.len() + member.address.len();
        let content = match &self.kind {
            Kind::Command(command) => command.len(),
            Kind::Roster(roster) => roster.members.iter().map(|it| Self::OVERHEAD + text(it)).sum(),
        };
        Self::OVERHEAD + content
    }

    /// How many of `entries` it takes for their weight to reach `limit`, or else all.
    pub fn batch_length<'a>(entries: impl Iterator<Item = &'a Self>, limit: usize) -> usize {
        let (mut count, mut weight) = (0, 0);
        for entry in entries {
            (count, weight) = (count + 1, weight + entry.weight());
            if weight >= limit {
                break;
            }
        }
        count
    }

    pub(super) fn batch(entries: &[Self], limit: usize) -> Arc<[Self]> {
        entries[..Self::batch_length(entries.iter(), limit)].into()
    }
}
