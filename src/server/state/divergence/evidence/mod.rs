//! Holds a replay to the replies and outputs that each entry gave before.

mod record;
mod schedule;

use std::collections::VecDeque;
use std::ops::RangeInclusive;

pub use record::EvidenceRecord;
pub(super) use record::Served;
use record::{Fact, Run};
pub(super) use schedule::Schedule;

use super::checksums::Sample;
use crate::protocol::Index;
use crate::service::{Digest, Page, Position, without_labels};
use crate::storage::{self, ChecksumFiles, Disk, Options};

/// Checksums that have not changed wait for one that has, or until there are this many.
const MOST_UNCHANGED: usize = 4096;

/// The most entries of one block that are salvaged. A block may span the trillions of indexes that a
/// restore skips, and nothing before those is replayed.
const MOST_SALVAGED: u64 = 1 << 20;

/// What this node knows of the results of entries, from its own disk and from its peers.
#[derive(Debug, Default)]
pub struct Evidence {
    /// The running checksums that entries yet to be applied must give, in order.
    expected: VecDeque<Sample>,
    /// Likewise a digest of each entry's outputs, for a folder that has no running checksums.
    expected_outputs: VecDeque<Sample>,
    /// The last entry applied, and the last that changed the checksum.
    applied: Sample,
    changed: Index,
    /// Up to here the results are those expected, or none was expected.
    verified: Index,
    /// The checksums that are not on disk. Those after `verified` are held back, as they may be wrong.
    unwritten: Run,
    /// The next record.
    record: EvidenceRecord,
    has_news: bool,
}

/// The results of some of these entries are not what they were.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Mismatch {
    pub(super) entries: RangeInclusive<Index>,
    /// The checksum that was due at the last of them, if that is known.
    pub(super) due: Option<Sample>,
}

/// A replay labels the outputs that release 0.1.0 stored without.
fn digest_of(records: &[u8]) -> Digest {
    Digest::default().with_parts(without_labels(records))
}

impl Evidence {
    /// The first half of a start, before recovery: a folder with no checksums still has outputs.
    pub fn salvage(disk: &impl Disk) -> Result<Self, storage::Error> {
        let mut evidence = Self::default();
        if ChecksumFiles::are_present(disk)? {
            return Ok(evidence);
        }
        storage::surviving_outputs(disk, |block| {
            let mut rest = Page { records: block.bytes, reached: Position::end_of(block.through) };
            let mut first = block.after + 1;
            if block.through - block.after > MOST_SALVAGED {
                let entries = rest.outputs().map(|output| output.position.index);
                let recent = { entries }.find(|&index| block.through - index < MOST_SALVAGED);
                let Some(recent) = recent else { return };
                (first, rest) = (recent, rest.after(Position::end_of(recent - 1)));
            }
            let digests = first.through(block.through).map(|index| {
                let own;
                (own, rest) = rest.split(Position::end_of(index));
                digest_of(&own.records)
            });
            let run = Run { first, digests: digests.collect() };
            evidence.record.facts.push(Fact::Outputs(run));
        })?;
        Ok(evidence)
    }

    /// The second half. What was salvaged goes to disk at once, since recovery has dropped it.
    pub fn load<D: Disk>(
        mut self,
        disk: D,
        options: Options,
    ) -> Result<(Self, ChecksumFiles<D>), storage::Error> {
        let salvaged = std::mem::take(&mut self.record);
        let mut files = ChecksumFiles::open(disk, options, |note| {
            EvidenceRecord::decode(note).into_iter().for_each(|record| self.recall(record));
        })?;
        if !salvaged.facts.is_empty() {
            salvaged.append_to(&mut files)?;
            files.flush_later()()?;
            self.recall(salvaged);
        }
        for samples in [&mut self.expected, &mut self.expected_outputs] {
            let mut sorted = Vec::from(std::mem::take(samples));
            sorted.sort_by_key(|&(index, _)| index);
            sorted.dedup_by_key(|&mut (index, _)| index);
            *samples = sorted.into();
        }
        Ok((self, files))
    }

    fn recall(&mut self, EvidenceRecord { served, replay_floor, facts }: EvidenceRecord) {
        (self.record.served, self.record.replay_floor) = (served, replay_floor);
        for fact in facts {
            match fact {
                Fact::Checksums(run) => self.expected.extend(run.samples()),
                Fact::Outputs(run) => self.expected_outputs.extend(run.samples()),
                Fact::VoidAfter(last) => {
                    self.expected.retain(|&(index, _)| index <= last);
                    self.expected_outputs.retain(|&(index, _)| index <= last);
                }
            }
        }
    }

    /// A snapshot has been restored, which has this checksum.
    pub(super) fn skip_to(&mut self, (last, checksum): Sample) {
        self.expected.retain(|&(index, _)| index > last);
        self.expected_outputs.retain(|&(index, _)| index > last);
        (self.applied, self.changed, self.verified) = ((last, checksum), last, last);
        self.unwritten = Run::default();
    }

    /// Takes the checksum after the next entry, and the records of that entry's outputs.
    pub(super) fn check(&mut self, sample: Sample, outputs: &[u8]) -> Result<(), Mismatch> {
        let (index, checksum) = sample;
        let is_here = |it: &mut Sample| it.0 == index;
        let due = self.expected.pop_front_if(is_here);
        let due_outputs = self.expected_outputs.pop_front_if(is_here);
        if due_outputs.is_some_and(|(_, digest)| digest != digest_of(outputs)) {
            return Err(Mismatch { entries: index..=index, due });
        } else if due.is_some_and(|due| due != sample) {
            return Err(Mismatch { entries: self.verified + 1..=index, due });
        }
        if due.is_none() || !self.unwritten.digests.is_empty() {
            self.unwritten.push(sample);
        }
        if std::mem::replace(&mut self.applied, sample).1 != checksum {
            self.changed = index;
        }
        if due.is_some() || (self.expected.is_empty() && self.expected_outputs.is_empty()) {
            self.verified = index;
        }
        Ok(())
    }

    /// The last entry that has been checked.
    pub(super) fn checked(&self) -> Index {
        self.applied.0
    }

    /// The last entry that this node is known to have applied, in any run, or a peer to have served.
    pub(super) fn furthest(&self) -> Index {
        let last = [&self.expected, &self.expected_outputs].map(|it| it.back().map(|it| it.0));
        last.into_iter().flatten().fold(self.applied.0, Index::max)
    }

    pub(super) fn verified(&self) -> Index {
        self.verified
    }

    /// A later entry has yet to show whether the latest results are right.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.verified < self.applied.0
    }

    /// The checksums that the replay was to give from `due` on, which the node now stands by.
    pub(super) fn stand_by(&mut self, due: Sample) -> VecDeque<Sample> {
        self.verified = self.expected.back().unwrap_or(&due).0;
        self.expected.push_front(due);
        std::mem::take(&mut self.expected)
    }

    /// A peer vouches for the checksum at an entry that is yet to be applied here.
    pub(super) fn expect(&mut self, sample: Sample) {
        if let Err(place) = self.expected.binary_search_by_key(&sample.0, |&(index, _)| index) {
            self.expected.insert(place, sample);
            self.note(Fact::Checksums(Run::of(sample)));
        }
    }

    /// This node's results after `agreed` were wrong, and the next replay must give `right`.
    pub(super) fn overrule(&mut self, agreed: Index, right: Sample) {
        self.unwritten = Run::default();
        let Served { read, confirmed } = self.record.served;
        self.record.served = Served { read: read.min(agreed), confirmed: confirmed.min(agreed) };
        self.note(Fact::VoidAfter(agreed));
        self.note(Fact::Checksums(Run::of(right)));
    }

    fn note(&mut self, fact: Fact) {
        self.record.facts.push(fact);
        self.has_news = true;
    }

    /// What an earlier run has served counts only as far as this one has given the same.
    pub(super) fn served(&self) -> Served {
        let Served { read, confirmed } = self.record.served;
        Served { read: read.min(self.verified), confirmed: confirmed.min(self.verified) }
    }

    /// Entries that changed no checksum are not worth a write, so leases alone cause none.
    pub(super) fn raise(&mut self, to: Served) {
        let Served { read, confirmed } = &mut self.record.served;
        for (mark, to) in [(read, to.read), (confirmed, to.confirmed)] {
            let to = to.min(self.verified);
            self.has_news |= *mark < to.min(self.changed);
            *mark = to.max(*mark);
        }
    }

    /// No entry up to here is given to a peer, which would replay it.
    pub(super) fn replay_floor(&self) -> Index {
        self.record.replay_floor
    }

    pub(super) fn raise_replay_floor(&mut self, to: Index) {
        self.has_news |= self.record.replay_floor < to;
        self.record.replay_floor = to.max(self.record.replay_floor);
    }

    fn has_record(&self) -> bool {
        let Run { first, digests } = &self.unwritten;
        let is_due =
            !digests.is_empty() && (self.changed >= *first || digests.len() > MOST_UNCHANGED);
        self.has_news || (is_due && !self.is_in_doubt())
    }

    fn take_record(&mut self) -> EvidenceRecord {
        let mut facts = std::mem::take(&mut self.record.facts);
        if !self.is_in_doubt() && !self.unwritten.digests.is_empty() {
            facts.push(Fact::Checksums(std::mem::take(&mut self.unwritten)));
        }
        self.has_news = false;
        EvidenceRecord { facts, ..self.record }
    }
}
