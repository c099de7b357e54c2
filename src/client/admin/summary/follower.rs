//! Keeps up with the history of elections and rosters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Change;
use crate::client::{Client, Error, Report, boot_time};
use crate::protocol::Index;
use crate::service::{HISTORY_KEPT, Record, Skip};

/// A sequencer logs its reasons after the roster itself. If it fell first, they never come.
const REASONS_DUE_WITHIN: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct HistoryFollower {
    /// Each with when it was first seen.
    records: BTreeMap<Index, (Duration, Arc<Record>)>,
    /// The records up to here will not change.
    settled: Index,
    taken: Index,
    skips: Vec<Skip>,
}

impl HistoryFollower {
    /// Asks for more only if `report` shows that there may be some.
    pub fn update(&mut self, client: &Client, report: &Report) -> Result<(), Error> {
        let last_skip = report.details.values().filter_map(|it| it.last_skip).max();
        if last_skip > self.skips.last().map(|skip| skip.index) {
            self.skips = client.skips()?;
        }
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
        let mut changes = self.changes();
        changes.split_off(changes.len().saturating_sub(most))
    }

    /// Those that have settled since the last call.
    pub fn take_settled(&mut self) -> Vec<Change> {
        let unsettled = self.records.range(self.settled + 1..).next().map(|(&index, _)| index);
        let mut new = self.changes();
        new.retain(|it| it.index > self.taken && unsettled.is_none_or(|first| it.index < first));
        self.taken = new.last().map_or(self.taken, |last| last.index);
        new
    }

    fn changes(&self) -> Vec<Change> {
        Change::all(self.records.values().map(|(_, record)| &**record), &self.skips)
    }
}
