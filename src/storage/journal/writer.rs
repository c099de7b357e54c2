//! The open journal.

use std::collections::VecDeque;

use super::{
    frame::{self, HEADER, HardState, Place, Purpose, StoredEntry},
    layout::Layout,
    reader::Reader,
    removal::Removal,
    segment::{self, Segment},
    spare::{Spare, Supply},
    stamp::Stamp,
    watermark::WatermarkFile,
};
use crate::{
    protocol::{Ballot, Entries, Entry, Index, Txid, Write},
    storage::{Disk, Error, disk},
};

/// The ballot and the log. After a failed write or flush it refuses every call, because a later
/// flush could report success for bytes that the kernel has dropped.
pub struct Journal<D: Disk> {
    pub(super) disk: D,
    pub(super) segment: Segment<D>,
    /// What the frames of later segments are padded to.
    pub(super) block: u64,
    pub(super) watermark: WatermarkFile<D>,
    /// None while it is being opened.
    pub(super) stamp: Option<Stamp>,
    /// The numbers of the segments before the present one, oldest first.
    pub(super) sealed: VecDeque<u64>,
    pub(super) hard_state: HardState,
    pub(super) layout: Layout,
    pub(super) supply: Supply<D>,
    pub(super) reader: Reader,
    /// Reused for every frame.
    pub(super) frame: Vec<u8>,
    pub(super) padding: u64,
    pub(super) failed: bool,
}

impl<D: Disk> Journal<D> {
    /// The entry before the oldest that can be loaded.
    pub fn base(&self) -> Txid {
        self.layout.base
    }

    pub fn last(&self) -> Txid {
        self.layout.last
    }

    /// About how many bytes the entries after `index` take on the disk.
    pub fn size_after(&self, index: Index) -> u64 {
        self.layout.size_after(index)
    }

    /// The zeros that filled the block in which the latest flush ended.
    pub fn padding(&self) -> u64 {
        self.padding
    }

    /// Makes `write` durable, atomically. `applied` is an index known to be committed and on this
    /// disk, from which a restart goes on; one lower than before changes nothing.
    ///
    /// # Panics
    /// If `write` would leave a gap, or drop an entry that was said to be committed.
    pub fn flush(&mut self, write: &Write, applied: Index) -> Result<(), Error> {
        self.check()?;
        let (purpose, previous, committed) = match write.restart_after {
            Some(base) => (Purpose::Restart, Some(base), base.index),
            None => {
                let previous = write.first.checked_sub(1).and_then(|index| self.layout.txid(index));
                (Purpose::Append, previous, self.hard_state.applied)
            }
        };
        let previous = previous
            .filter(|previous| previous.index + 1 == write.first && previous.index >= committed)
            .unwrap_or_else(|| {
                let (first, last) = (write.first, self.last());
                panic!("a write at {first} to a log committed to {committed} that ends at {last}")
            });
        let last = write.entries.last().map_or(previous, |entry| Txid {
            term: entry.term,
            index: previous.index + write.entries.len() as u64,
        });
        let hard_state = HardState {
            ballot: write.ballot,
            applied: applied.clamp(committed, last.index),
            highest: self.hard_state.highest.max(last),
        };
        self.append(purpose, hard_state, previous, &write.entries)
    }

    /// Flushes only the watermark, with the `applied` hint. Even after a power cut, damage to the
    /// last frame is then not taken for a torn write, so call it when idle and before stopping.
    pub fn mark(&mut self, applied: Index) -> Result<(), Error> {
        self.check()?;
        self.failed = true;
        self.hard_state.applied = applied.clamp(self.hard_state.applied, self.last().index);
        self.flush_watermark()?;
        self.failed = false;
        self.renew_stamp()
    }

    /// Makes every copy of the folder that lacks a flush so far recognisable, if it is put back.
    pub fn renew_stamp(&mut self) -> Result<(), Error> {
        self.check()?;
        self.stamp.as_mut().map_or(Ok(()), |stamp| stamp.renew(&self.disk, self.segment.end))
    }

    /// Whether the next start would find what is flushed now. A file that has been deleted, or
    /// whose folder has been moved or unmounted, takes writes and flushes as before.
    pub fn is_in_place(&self) -> bool {
        self.disk.is_in_place()
            && self.segment.file.is_named(&self.disk, &segment::name(self.segment.end))
            && self.watermark.is_in_place(&self.disk)
            && self.stamp.is_none_or(|stamp| stamp.is_in_place(&self.disk))
    }

    pub fn disk(&self) -> &D {
        &self.disk
    }

    pub(in crate::storage) fn ballot(&self) -> Ballot {
        self.hard_state.ballot
    }

    /// Records that the node may have forgotten any promise.
    pub(super) fn doubt(&mut self) -> Result<(), Error> {
        let ballot = Ballot { lost: Some(Txid::UNKNOWN), ..self.hard_state.ballot };
        self.append(
            Purpose::Append,
            HardState { ballot, ..self.hard_state },
            self.last(),
            &Entries::default(),
        )
    }

    /// Entries from `first` to at most `last`: one, and more within `max_weight` as far as one
    /// read gives them. None if the log does not hold `first`.
    pub fn load(
        &mut self,
        first: Index,
        last: Index,
        max_weight: usize,
    ) -> Result<Vec<Entry>, Error> {
        self.check()?;
        if first <= self.base().index || first > last.min(self.last().index) {
            return Ok(Vec::new());
        }
        let loaded = self.reader.load(&self.disk, &self.layout, first, last, max_weight);
        if let Err(Error::LogDecayed { .. }) = loaded {
            // Were it the last frame, a recovery after a power cut might take it for a torn write.
            self.mark(Index::ZERO)?;
        }
        loaded
    }

    /// Drops the segments that hold no entry after `through`, which a stored snapshot must cover.
    pub fn compact(&mut self, through: Index) -> Result<Removal<D>, Error> {
        self.check()?;
        let oldest = self.layout.compact(through);
        self.hard_state.applied = self.hard_state.applied.max(self.base().index);
        let dropped = self.sealed.drain(..self.sealed.partition_point(|&segment| segment < oldest));
        let names = dropped.map(|segment| segment::name(Place { segment, ..self.segment.end }));
        Ok(Removal { disk: self.disk.clone(), names: names.collect() })
    }

    /// Ask after each flush, and run the job on another thread. If nobody asks, the flush that
    /// needs the next segment fills it.
    pub fn spare(&mut self) -> Option<Spare<D>> {
        let is_due = !self.failed && self.segment.end.offset >= self.segment.capacity / 4;
        is_due.then(|| self.supply.order(&self.disk)).flatten()
    }

    fn check(&self) -> Result<(), Error> {
        match self.failed {
            true => Err(Error::Failed(self.segment.file.path().into())),
            false => Ok(()),
        }
    }

    fn append(
        &mut self,
        purpose: Purpose,
        hard_state: HardState,
        previous: Txid,
        entries: &Entries,
    ) -> Result<(), Error> {
        self.failed = true;
        let start = disk::align(&mut self.frame, HEADER + entries.weight() + self.block as usize);
        self.frame.resize(start + HEADER, 0);
        entries.iter().for_each(|entry| StoredEntry::put(entry, &mut self.frame));
        let unpadded = (self.frame.len() - start) as u64;
        if !self.segment.has_room(unpadded as usize) {
            self.start_next_segment()?;
        }
        let (place, block) = (self.segment.end, self.segment.block);
        frame::finish(&mut self.frame[start..], place, block, purpose, hard_state, previous);
        let length = unpadded.next_multiple_of(block);
        self.frame.resize(start + length as usize, 0);
        self.segment.file.write_direct(place.offset, &self.frame[start..])?;
        self.segment.file.flush()?;

        if previous != self.last() {
            self.reader.forget();
        }
        let terms = entries.iter().map(|entry| entry.term);
        self.layout.record(purpose, previous, terms, place, length);
        self.segment.end.offset += length;
        self.supply.note_frame(length);
        (self.hard_state, self.padding) = (hard_state, length - unpadded);
        self.watermark.write(self.segment.end, hard_state)?;
        self.failed = false;
        Ok(())
    }

    fn flush_watermark(&mut self) -> Result<(), Error> {
        self.watermark.write(self.segment.end, self.hard_state)?;
        self.watermark.flush()
    }

    pub(super) fn start_next_segment(&mut self) -> Result<(), Error> {
        let (end, last) = (self.segment.end, self.last());
        let place = segment::after(end);
        let blank = self.supply.take(&self.disk)?;
        let next = blank.start(&self.disk, place, self.block, Some(end), self.hard_state, last)?;
        segment::seal(&self.segment.file, end, self.block, self.hard_state, last)?;
        self.layout.record(Purpose::Start, last, [].into_iter(), place, next.end.offset);
        self.sealed.push_back(end.segment);
        self.segment = next;
        self.flush_watermark()
    }
}
