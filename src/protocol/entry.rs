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
    pub fn weight(&self) -> usize {
        let text = |member: &Member| member.name.len() + member.site.len() + member.address.len();
        let content = match &self.kind {
            Kind::Command(command) => command.len(),
            Kind::Roster(roster) => roster.members.iter().map(|it| Self::OVERHEAD + text(it)).sum(),
        };
        Self::OVERHEAD + content
    }

    /// The first of `entries`, until their weight reaches `limit`.
    pub(super) fn batch<'a>(
        entries: impl Iterator<Item = &'a Self> + Clone,
        limit: usize,
    ) -> Arc<[Self]> {
        let mut weight = 0;
        let fills_batch = |entry: &Self| {
            weight += entry.weight();
            weight >= limit
        };
        let count = entries.clone().position(fills_batch).map_or(usize::MAX, |at| at + 1);
        entries.take(count).cloned().collect()
    }
}
