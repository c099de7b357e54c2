//! How far the log is flushed, noted apart from it, so that a lost end is not taken for a torn one.

use bytes::{Buf, BufMut};

use super::frame::{self, HEADER, HardState, Place, Purpose};
use crate::{
    protocol::Txid,
    storage::{Disk, Error, named::NamedFile},
};

const NAME: &str = "flushed";
const DRAFT: &str = "flushed.tmp";
const LENGTH: u64 = HEADER as u64 + 16;

/// The frames before `end` were flushed before this was written.
#[derive(Clone, Copy)]
pub struct Watermark {
    pub end: Place,
    pub hard_state: HardState,
    /// Which half of the file holds it.
    slot: u64,
}

impl Watermark {
    /// The later of the two, if either is intact and of this log.
    pub fn read(disk: &impl Disk, salt: u64) -> Result<Option<Self>, Error> {
        let Some(file) = NamedFile::open_if_present(disk, NAME)? else { return Ok(None) };
        let half = file.size()? / 2;
        let slots = [file.read(0, LENGTH)?, file.read(half, LENGTH)?];
        let intact = slots.iter().zip(0..).filter_map(|(bytes, slot)| {
            let (header, mut body) = frame::read(bytes, place(salt, slot))?;
            let mut field = || body.try_get_u64_le().ok();
            let end = Place { salt, segment: field()?, offset: field()? };
            Some(Self { end, hard_state: header.hard_state, slot })
        });
        Ok(intact.max_by_key(|it| (it.end, it.hard_state.applied)))
    }
}

/// No segment has the number 0.
fn place(salt: u64, slot: u64) -> Place {
    Place { salt, segment: 0, offset: slot }
}

/// Two slots, each in a block of its own. The one that was flushed last is left alone, so no crash
/// tears both.
pub struct WatermarkFile<D: Disk> {
    file: NamedFile<D>,
    slot_size: u64,
    /// The slot that may be written.
    free: u64,
    frame: Vec<u8>,
}

impl<D: Disk> WatermarkFile<D> {
    /// `found` may be only in the kernel's cache, so the other slot is kept until the next flush.
    pub fn open(disk: &D, block: u64, found: Option<Watermark>) -> Result<Self, Error> {
        let slot_size = LENGTH.next_multiple_of(block);
        let file = match NamedFile::open_if_present(disk, NAME)? {
            Some(file) if file.size()? == 2 * slot_size => file,
            _ => {
                let mut file = NamedFile::create(disk, DRAFT)?;
                file.write_zeros(0, 2 * slot_size)?;
                file.publish(disk, DRAFT, NAME)?;
                file
            }
        };
        Ok(Self { file, slot_size, free: found.map_or(0, |it| it.slot), frame: Vec::new() })
    }

    /// It outlives the process at once, and a power cut after [`Self::flush`].
    pub fn write(&mut self, end: Place, hard_state: HardState) -> Result<(), Error> {
        self.frame.resize(HEADER, 0);
        self.frame.put_u64_le(end.segment);
        self.frame.put_u64_le(end.offset);
        let place = place(end.salt, self.free);
        frame::finish(&mut self.frame, place, 1, Purpose::Watermark, hard_state, Txid::default());
        self.file.write(self.free * self.slot_size, &self.frame)
    }

    /// Call it only after [`Self::write`].
    pub fn flush(&mut self) -> Result<(), Error> {
        self.file.flush()?;
        self.free ^= 1;
        Ok(())
    }

    pub fn is_in_place(&self, disk: &D) -> bool {
        self.file.is_named(disk, NAME)
    }
}
