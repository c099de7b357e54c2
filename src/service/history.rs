//! The latest rosters, with what their sequencers noted of the reasons.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocol::{Credential, Entry, Index, NodeId, Roster, RosterReason, Term, Time, Txid};

/// How many rosters are kept. Beyond that the oldest are forgotten.
pub const HISTORY_KEPT: usize = 1000;

/// Even of the largest rosters, this many fit in a message.
const PAGE: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    /// Oldest first, and shared so that a snapshot copies none.
    records: VecDeque<Arc<Record>>,
    forgotten: u64,
}

/// A committed roster. What notes would have added is None if its sequencer fell first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub index: Index,
    pub term: Term,
    /// By its sequencer's clock.
    pub time: Time,
    pub roster: Arc<Roster>,
    /// It is the first of its term.
    pub is_election: bool,
    pub sequencer: Option<NodeId>,
    pub why: Option<RosterReason>,
    pub election: Option<Election>,
    /// From the winner's last sign of a working sequencer until this roster committed.
    pub paused: Option<Duration>,
}

/// What the winner knew.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Election {
    pub lost: Option<NodeId>,
    /// Best first. There are none after a handover.
    pub credentials: Vec<(NodeId, Credential)>,
}

/// These are stored in logs: add new ones at the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    Reason { sequencer: NodeId, why: RosterReason, election: Option<Election> },
    Paused(Duration),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryPage {
    /// Oldest first.
    pub records: Vec<Arc<Record>>,
    /// How many older ones are no longer kept.
    pub forgotten: u64,
}

impl History {
    pub fn page(&self, after: Index) -> HistoryPage {
        let start = self.records.partition_point(|record| record.index <= after);
        let records = self.records.range(start..).take(PAGE).cloned().collect();
        HistoryPage { records, forgotten: self.forgotten }
    }

    /// The first entry of each of the latest terms, oldest first.
    pub fn term_starts(&self, most: usize) -> Vec<Txid> {
        let elections = self.records.iter().rev().filter(|record| record.is_election).take(most);
        let mut starts: Vec<_> =
            elections.map(|it| Txid { term: it.term, index: it.index }).collect();
        starts.reverse();
        starts
    }

    pub(super) fn record(&mut self, index: Index, entry: &Entry, roster: &Arc<Roster>) {
        let same_term = self.records.back().filter(|last| last.term == entry.term);
        self.records.push_back(Arc::new(Record {
            index,
            term: entry.term,
            time: entry.time,
            roster: roster.clone(),
            is_election: same_term.is_none(),
            sequencer: same_term.and_then(|last| last.sequencer),
            why: None,
            election: None,
            paused: None,
        }));
        if self.records.len() > HISTORY_KEPT {
            self.records.pop_front();
            self.forgotten += 1;
        }
    }

    /// A note decides nothing, so one of a kind that this release lacks is passed over.
    pub(super) fn annotate(&mut self, index: Index, note: &[u8]) {
        let record = self.records.iter_mut().rfind(|record| record.index == index);
        let Some((record, note)) = record.zip(postcard::from_bytes(note).ok()) else { return };
        let record = Arc::make_mut(record);
        match note {
            Note::Reason { sequencer, why, election } => {
                (record.sequencer, record.why, record.election) =
                    (Some(sequencer), Some(why), election);
            }
            Note::Paused(length) => record.paused = Some(length),
        }
    }
}
