//! Times each contender's latest renewal on one node's own clock.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Lapse, Leases, MIN_TTL};
use crate::protocol::Index;

/// How soon a lapse is reported again while the contender is still in the table.
const REPEAT: Duration = Duration::from_millis(50);

/// A renewal is sent before any node has it, so a ttl counted from then ends after the holder's
/// own count, on whichever node counts. Followers count too, and so a failover neither shortens a
/// lease nor starts it afresh. A node that restarts counts from its restart. Protects `one-holder`.
///
/// This is not replicated. In each turn, call [`Self::lapses`] first and [`Self::notice`] last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expiries {
    /// For each index, a time by which this node had the committed entries up to it.
    held_by: BTreeMap<Index, Duration>,
    noticed: Index,
    /// The turn in which `noticed` rose, until the next turn has timed it.
    untimed: Option<Duration>,
    in_office_since: Option<Duration>,
    next_review: Option<Duration>,
}

impl Expiries {
    /// The entries up to `index`, which this turn has applied, were already here at `time`. So a
    /// renewal that an outage left uncommitted does not count from the end of that outage.
    pub fn backdate(&mut self, index: Index, time: Duration, table: &Leases) {
        let index = index.min(table.applied);
        if index > self.noticed {
            self.held_by.entry(index).or_insert(time);
        }
    }

    /// Any other count starts in the next turn: `now` was read before this turn's entries came, and the
    /// node may have been frozen in between.
    pub fn notice(&mut self, now: Duration, table: &Leases) {
        if table.applied > self.noticed {
            (self.noticed, self.untimed) = (table.applied, Some(now));
        }
    }

    /// What the node must log now, which is nothing unless it is the sequencer.
    pub fn lapses(&mut self, now: Duration, table: &Leases, is_sequencer: bool) -> Vec<Lapse> {
        if self.untimed.take().is_some() {
            self.held_by.entry(self.noticed).or_insert(now);
            self.review_by(now + MIN_TTL);
        }
        self.in_office_since = is_sequencer.then(|| self.in_office_since.unwrap_or(now));
        if self.next_review.take_if(|due| *due <= now).is_none() {
            return Vec::new();
        }
        let held_by = std::mem::take(&mut self.held_by);
        let mut lapses = Vec::new();
        for (name, lease) in &table.by_name {
            for contender in &lease.contenders {
                let renewed = contender.renewed;
                let Some((_, &since)) = held_by.range(renewed..).next() else { continue };
                self.held_by.insert(renewed, since);
                // One that only waits is in nobody's way, so an outage is not held against it.
                let excused =
                    self.in_office_since.filter(|_| !lease.is_held_by(contender.instance));
                let end = since.max(excused.unwrap_or_default()) + contender.ttl;
                self.review_by(if end > now { end } else { now + REPEAT });
                if end <= now && is_sequencer {
                    lapses.push(Lapse { lease: name.clone(), renewed });
                }
            }
        }
        lapses
    }

    /// When the next turn is due.
    pub fn deadline(&self) -> Option<Duration> {
        self.untimed.or(self.next_review)
    }

    fn review_by(&mut self, time: Duration) {
        self.next_review = Some(self.next_review.map_or(time, |due| due.min(time)));
    }
}
