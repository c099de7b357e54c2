//! The actions `append`, `sync`, `copy` and `restore`.

use std::sync::Arc;

use super::guards::{self, Sequencer};
use super::values::{Txids, Values};
use super::{ProofRole, Refinement, Step};
use crate::protocol::{Effect, Index, Input, Kind, Log, LogSlice, Message, Roster, Txid};

/// The last entry that it carries.
pub fn end_of(slice: &LogSlice) -> Txid {
    let term = slice.entries.last().map_or(slice.previous.term, |entry| entry.term);
    Txid { term, index: slice.previous.index.saturating_add(slice.entries.len() as u64) }
}

/// The rosters after the last applied entry, with where each takes effect.
pub fn later_rosters(log: &Log) -> impl Iterator<Item = (Index, &Arc<Roster>)> {
    rosters_from(log, log.applied() + 1)
}

fn rosters_from(log: &Log, first: Index) -> impl Iterator<Item = (Index, &Arc<Roster>)> {
    first.onward().zip(log.entries_from(first)).filter_map(|(index, entry)| match &entry.kind {
        Kind::Roster(roster) => Some((index, roster)),
        Kind::Command(_) => None,
    })
}

impl Refinement {
    pub(super) fn follow_log(&mut self, step: &mut Step) {
        let log = step.node.log();
        let is_restored = step.effects.iter().any(|effect| matches!(effect, Effect::Restore(_)));
        if log.last() != self.log.last() || is_restored {
            let is_appended = !self.check_adoption(step);
            let shared = self.log.shared_with(log).filter(|_| !is_restored);
            step.expect(shared.is_some() || is_restored, "cuts committed entries from its log");
            let (old, kept) = (self.log.last(), shared.unwrap_or_default());
            self.log = Txids::of(log, self.log.commit());
            self.disk.cut_after(kept);
            self.matched = self.matched.min(kept);
            let first = (kept + 1).max(log.first_cached());
            if is_appended {
                step.expect(kept == old.index, "cuts its log unasked");
                self.check_appends(step, first);
                self.matched = log.last().index;
            } else {
                self.role = ProofRole::None;
                self.waived &= !is_restored && rosters_from(log, first).next().is_none();
            }
            self.roster = log.roster().clone();
        }
        let shown = match step.message() {
            Some(Message::Sync { term, slice }) => Some((*term, end_of(slice))),
            Some(Message::Offer { term, base }) => Some((*term, *base)),
            _ => None,
        };
        if let Some((_, end)) =
            shown.filter(|&(term, end)| term == self.ballot.term && log.holds(end))
        {
            self.matched = self.matched.max(end.index);
        }
    }

    /// False if the input brings no log.
    fn check_adoption(&self, step: &mut Step) -> bool {
        let (l, old) = (self.values(step.settings), self.log.last());
        let me = l.stored(self.ballot, old);
        let (does, slice, sent) = match (step.input, step.message()) {
            (_, Some(Message::Sync { term, slice })) => {
                step.check("takes a Sync", &guards::sync(&l, &me, *term));
                ("takes a Sync", Some(slice), end_of(slice))
            }
            (_, Some(Message::Copy { last, slice, .. })) => {
                step.check("takes a Copy", &guards::copy(&l, &me, *last));
                ("takes a Copy", Some(slice), end_of(slice))
            }
            (Input::Fetched(snapshot), _) => {
                step.check("restores a snapshot", &guards::restore(&l, &me, snapshot.last));
                ("restores a snapshot", None, snapshot.last)
            }
            _ => return false,
        };
        step.check(does, &guards::adopt(&l, old, sent, step.node.log().last()));
        let follows = slice.is_none_or(|it| self.log.has(it.previous));
        step.expect(follows, "appends entries after one that they do not follow");
        true
    }

    /// A command has the roster of the entry before it, so only rosters can break the other guards.
    fn check_appends(&mut self, step: &mut Step, first: Index) {
        let (log, term) = (step.node.log(), self.ballot.term);
        let has_won = self.role == ProofRole::Sequencer;
        step.check("appends", &[(guards::Guard::Leads, has_won)]);
        let is_own = log.entries_from(first).all(|entry| entry.term == term);
        step.expect(is_own, "makes an entry of another term");
        for (index, roster) in rosters_from(log, first) {
            let l = Values { roster, ..self.values(step.settings) };
            let sequencer = Sequencer {
                has_won,
                term,
                waived: self.waived,
                committed: self.log.at(self.log.commit()),
                last_change: self.log.at(last_change_before(log, index)),
                quorums: l.quorums(&self.roster),
            };
            step.check("appends a roster", &guards::append(&l, &sequencer, &l.quorums(roster)));
            let keeps_folders = roster.voters.iter().all(|id| {
                let [old, new] = [&self.roster, roster].map(|it| it.member(id)?.incarnation);
                new.is_some() && (old == new || !self.roster.voters.contains(id) || old.is_none())
            });
            step.expect(keeps_folders, "counts a voter without naming its one data folder");
            (self.roster, self.waived) = (roster.clone(), false);
        }
    }

    /// Receivers take these as true.
    pub(super) fn check_entries_sent(&self, step: &mut Step) {
        let leads = |term| self.role == ProofRole::Sequencer && term == self.ballot.term;
        let is_own = |slice: &LogSlice| {
            let is_held = self.log.has(slice.previous) && self.log.has(end_of(slice));
            is_held && slice.commit <= self.log.commit()
        };
        for (_, message) in step.sent() {
            let is_true = match message {
                Message::Sync { term, slice } => leads(*term) && is_own(slice),
                Message::Offer { term, base } => leads(*term) && base.index <= self.log.commit(),
                Message::KeepAlive { term } => leads(*term),
                Message::Copy { last, slice, .. } => *last == self.log.last() && is_own(slice),
                _ => continue,
            };
            step.expect(is_true, "sends a log, or a commit index, that is not its own to send");
        }
    }
}

/// Changes are told apart by position, since the same voters can come about twice. One that is
/// applied has committed, and gives 0.
fn last_change_before(log: &Log, index: Index) -> Index {
    let mut latest = (Index::ZERO, log.checkpoint().roster.voters);
    for (at, roster) in later_rosters(log).take_while(|&(at, _)| at < index) {
        if roster.voters != latest.1 {
            latest = (at, roster.voters);
        }
    }
    latest.0
}
