//! Making a scanned journal fit to be written again.

use super::{
    Journal, Scan,
    frame::{HardState, Header, Place, Purpose},
    reader::Reader,
    segment::{self, Blank, Segment, Start},
    spare::Supply,
    watermark::WatermarkFile,
};
use crate::{
    protocol::{Ballot, Index, Txid},
    storage::{
        Disk, Error, Notice, Options,
        named::{self, NamedFile},
    },
};

pub fn exists(disk: &impl Disk) -> Result<bool, Error> {
    Ok(!segment::list(disk)?.is_empty())
}

pub fn create_if_absent<D: Disk>(disk: &D, options: &Options) -> Result<(), Error> {
    if !exists(disk)? {
        let place = Place { salt: named::random(disk)?, segment: 1, offset: 0 };
        let blank = Blank::fill(disk, Blank::<D>::URGENT, options.first_segment)?;
        blank.start(disk, place, options.block, None, HardState::default(), Txid::default())?;
    }
    Ok(())
}

impl Scan {
    /// Opens a journal that has no damage. That of a copied folder is put in doubt.
    pub fn open<D: Disk>(
        mut self,
        disk: &D,
        options: &Options,
        notices: &mut Vec<Notice>,
    ) -> Result<Journal<D>, Error> {
        for &place in &self.segments {
            if self.ends.binary_search_by_key(&place.segment, |end| end.segment).is_err() {
                named::remove(disk, &segment::name(place))?;
            }
        }
        named::flush_names(disk)?;

        let end = self.ends.pop().expect("an intact journal has a segment");
        let file = NamedFile::open(disk, &segment::name(end))?;
        if self.torn > 0 {
            file.write_zeros(end.offset, end.offset + self.torn)?;
            notices.push(Notice::TornTail {
                path: file.path().into(),
                offset: end.offset,
                length: self.torn,
            });
        }
        // The last frame may be only in the kernel's cache, and after a failed flush the kernel
        // takes it for written. Writing it again makes this flush count.
        if self.attested() < Some(end) {
            let last_frame = file.read(self.last_frame, end.offset - self.last_frame)?;
            file.write(self.last_frame, &last_frame)?;
        }
        file.flush()?;
        // Nothing follows a segment's first frame until the one before it is sealed.
        if let (0, Some(&before)) = (self.last_frame, self.ends.last()) {
            let file = NamedFile::open(disk, &segment::name(before))?;
            segment::seal(&file, before, options.block, self.hard_state, self.layout.last)?;
        }

        self.hard_state.applied = self.hard_state.applied.max(self.layout.base.index);
        let is_copy = self.is_copy();
        let mut journal = Journal {
            disk: disk.clone(),
            segment: Segment { file, end, capacity: self.capacity, block: self.block },
            block: options.block,
            watermark: WatermarkFile::open(disk, options.block, self.watermark)?,
            stamp: None,
            sealed: self.ends.iter().map(|end| end.segment).collect(),
            hard_state: self.hard_state,
            layout: self.layout,
            supply: Supply::new(*options, self.capacity),
            reader: Reader::default(),
            frame: Vec::new(),
            padding: 0,
            failed: false,
        };
        journal.mark(Index::ZERO)?;
        if self.block != options.block {
            journal.start_next_segment()?;
        }
        if is_copy {
            journal.doubt()?;
            notices.push(Notice::Copied(disk.path("")));
        }
        journal.stamp = Some(self.stamps.settle(disk, journal.segment.end)?);
        Ok(journal)
    }

    /// That of the last flush, which may lie beyond damage.
    pub fn final_hard_state(&self, disk: &impl Disk) -> Result<HardState, Error> {
        let newest = *self.segments.last().ok_or_else(|| Error::LogDeleted(disk.path("")))?;
        let file = NamedFile::open(disk, &segment::name(newest))?;
        let bytes = file.read_all()?;
        let start = Start::read(disk, newest)?;
        let is_whole = start.is_none_or(|start| bytes.len() as u64 >= start.capacity);
        let last = Header::find_last(&bytes, newest);
        let next = segment::after(newest);
        if last.is_some_and(|(it, _)| it.purpose == Purpose::Seal) || self.attested() >= Some(next)
        {
            return Err(Error::BeyondRepair(disk.path(&segment::name(next))));
        }
        let (mut hard_state, end) = match (last.filter(|_| is_whole), self.watermark) {
            (None, _) => return Err(Error::BeyondRepair(file.path().into())),
            (Some((_, end)), Some(later)) if later.end > end => (later.hard_state, later.end),
            (Some((header, end)), _) => (header.hard_state, end),
        };
        // A stamp shows that there was a later flush, but not what that promised.
        if self.is_copy() || self.attested() > Some(end) {
            hard_state.ballot.lost = Some(Txid::UNKNOWN);
        }
        Ok(hard_state)
    }

    /// Atomically ends the log with its intact part or, given `restart_after`, empties it. The
    /// next [`Self::open`] removes what is cut off.
    pub fn cut<D: Disk>(
        &self,
        disk: &D,
        options: &Options,
        ballot: Ballot,
        highest: Txid,
        restart_after: Option<Txid>,
    ) -> Result<(), Error> {
        let (follows, last, applied) = match restart_after {
            Some(base) => (None, base, base.index),
            None => (self.ends.last().copied(), self.layout.last, self.hard_state.applied),
        };
        let hard_state = HardState { ballot, applied, highest: highest.max(last) };
        let place = segment::after(*self.segments.last().expect("a journal has a segment"));
        let blank = Blank::fill(disk, Blank::<D>::URGENT, options.first_segment)?;
        blank.start(disk, place, options.block, follows, hard_state, last).map(drop)
    }
}
