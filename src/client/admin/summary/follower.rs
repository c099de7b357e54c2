//! Keeps up with the history of elections and rosters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Change;
use crate::client::{Client, Error, Report, boot_time};
use crate::protocol::Index;
use crate::service::{HISTORY_KEPT, Record};

/// A sequencer logs its reasons after the roster itself. If it fell first, they never come.
const REASONS_DUE_WITHIN: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct HistoryFollower {
    /// Each with when it was first seen.
    records: BTreeMap<Index, (Duration, Arc<Record>)>,
    /// The records up to here will not change.
    settled: Index,
    taken: Index,
}

impl HistoryFollower {
    /// Asks for more only if `report` shows that there may be some.
    pub fn update(&mut self, client: &Client, report: &Report) -> Result<(), Error> {
        let is_known = |roster: Index| Index::ZERO < self.settled && roster <= self.settled;
        if report.nodes.values().map(|it| it.view.roster).max().is_some_and(is_known) {
            return Ok(());
        }
        let (records, now) = (client.history_after(report, self.settled)?.records, boot_time());
        let newest_term = records.last().map(|record| record.term);
        let mut is_settled = true;
        for record in records {
            let seen = self.records.get(&record.index).map_or(now, |(seen, _)| *seen);
            let has_pause = record.paused.is_some() || !record.is_election;
            is_settled &= record.why.is_some() && has_pause
                || Some(record.term) < newest_term
                || now - seen >= REASONS_DUE_WITHIN;
            if is_settled {
                self.settled = record.index;
            }
            self.records.insert(record.index, (seen, record));
        }
        while self.records.len() > HISTORY_KEPT {
            self.records.pop_first();
        }
        Ok(())
    }

    /// Oldest first. The newest may still gain their reasons.
    pub fn latest(&self, most: usize) -> Vec<Change> {
        let skipped = self.records.len().saturating_sub(most);
        self.pairs().skip(skipped).map(|(previous, it)| Change::new(previous, it)).collect()
    }

    /// Those that have settled since the last call.
    pub fn take_settled(&mut self) -> Vec<Change> {
        let new = std::mem::replace(&mut self.taken, self.settled) + 1..=self.settled;
        let new = self.pairs().filter(|(_, record)| new.contains(&record.index));
        new.map(|(previous, record)| Change::new(previous, record)).collect()
    }

    fn pairs(&self) -> impl Iterator<Item = (Option<&Record>, &Record)> {
        let mut previous = None;
        self.records.values().map(move |(_, record)| (previous.replace(&**record), &**record))
    }
}
