//! Making a surveyed journal fit to be written again.

use super::{
    Journal, Survey,
    frame::{Header, Place, Purpose, Standing},
    reader::Reader,
    segment::{self, Blank, Segment, Start},
    spare::Supply,
};
use crate::{
    protocol::{Ballot, Txid},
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
        blank.start(disk, place, None, Standing::default(), Txid::default())?;
    }
    Ok(())
}

impl Survey {
    /// Opens a journal that has no damage.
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
        let last_frame = file.read(self.last_frame, end.offset - self.last_frame)?;
        file.write(self.last_frame, &last_frame)?;
        file.flush()?;
        // Nothing follows a segment's first frame until the one before it is sealed.
        if let (0, Some(&before)) = (self.last_frame, self.ends.last()) {
            let file = NamedFile::open(disk, &segment::name(before))?;
            segment::seal(&file, before, self.standing, self.layout.last)?;
        }

        self.standing.applied = self.standing.applied.max(self.layout.base.index);
        Ok(Journal {
            disk: disk.clone(),
            segment: Segment { file, end, capacity: self.capacity },
            sealed: self.ends.iter().map(|end| end.segment).collect(),
            standing: self.standing,
            layout: self.layout,
            supply: Supply::new(*options, self.capacity),
            reader: Reader::default(),
            frame: Vec::new(),
            failed: false,
        })
    }

    /// The last header ever written, which may lie beyond damage.
    pub fn final_standing(&self, disk: &impl Disk) -> Result<Standing, Error> {
        let newest = *self.segments.last().ok_or_else(|| Error::LogDeleted(disk.path("")))?;
        let file = NamedFile::open(disk, &segment::name(newest))?;
        let bytes = file.read_all()?;
        let start = Start::read(disk, newest)?;
        let is_whole = start.is_none_or(|start| bytes.len() as u64 >= start.capacity);
        match Header::find_last(&bytes, newest) {
            Some(header) if header.purpose == Purpose::Seal => {
                let missing = segment::name(segment::after(newest));
                Err(Error::BeyondRepair(disk.path(&missing)))
            }
            Some(header) if is_whole => Ok(header.standing),
            _ => Err(Error::BeyondRepair(file.path().into())),
        }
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
            None => (self.ends.last().copied(), self.layout.last, self.standing.applied),
        };
        let standing = Standing { ballot, applied, highest: highest.max(last) };
        let place = segment::after(*self.segments.last().expect("a journal has a segment"));
        let blank = Blank::fill(disk, Blank::<D>::URGENT, options.first_segment)?;
        blank.start(disk, place, follows, standing, last).map(drop)
    }
}
