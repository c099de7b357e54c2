//! One file of the journal.

use bytes::{Buf, BufMut};

use super::frame::{self, HEADER, HardState, Place, Purpose};
use crate::{
    protocol::Txid,
    storage::{
        Disk, Error,
        named::{self, NamedFile},
    },
};

const START_FRAME: u64 = HEADER as u64 + 24;

pub fn name(place: Place) -> String {
    format!("{:010}-{:016x}.log", place.segment, place.salt)
}

/// The first byte of every segment, oldest first.
pub fn list(disk: &impl Disk) -> Result<Vec<Place>, Error> {
    let parse = |file: &String| {
        let (segment, salt) = file.strip_suffix(".log")?.split_once('-')?;
        let place = Place {
            salt: u64::from_str_radix(salt, 16).ok()?,
            segment: segment.parse().ok()?,
            offset: 0,
        };
        (name(place) == *file).then_some(place)
    };
    let mut places: Vec<Place> = named::list(disk)?.iter().filter_map(parse).collect();
    places.sort_unstable_by_key(|place| place.segment);
    match places.array_windows().find(|[a, b]| a.salt != b.salt) {
        Some(&[a, b]) => Err(Error::MixedLogs(disk.path(&name(a)), disk.path(&name(b)))),
        None => Ok(places),
    }
}

/// The body of a segment's first frame.
#[derive(Clone, Copy)]
pub struct Start {
    /// The size with which the file was made. No crash makes it shorter.
    pub capacity: u64,
    /// Where the frames before this segment end. Segments in between were cut off by a repair.
    pub follows: Option<Place>,
}

impl Start {
    /// `None` if it is damaged.
    pub fn read(disk: &impl Disk, place: Place) -> Result<Option<Self>, Error> {
        let file = NamedFile::open(disk, &name(place))?;
        let bytes = file.read(0, START_FRAME)?;
        if let Some(frame::Header { version, .. }) = frame::Header::read(&bytes, place)
            && version > frame::VERSION
        {
            let path = file.path().into();
            return Err(Error::NewerFormat { path, version });
        }
        Ok(frame::read(&bytes, place).and_then(|(_, mut body)| {
            let mut field = || body.try_get_u64_le().ok();
            let (capacity, segment, offset) = (field()?, field()?, field()?);
            let follows = (segment != 0).then_some(Place { segment, offset, ..place });
            Some(Self { capacity, follows })
        }))
    }
}

/// A file of flushed zeros. Overwriting those changes no metadata, which makes a flush cheaper.
pub struct Blank<D: Disk> {
    file: NamedFile<D>,
    name: &'static str,
    capacity: u64,
}

impl<D: Disk> Blank<D> {
    /// The name of one that is made when it is needed, and not ahead of time.
    pub const URGENT: &'static str = "segment.tmp";

    pub fn fill(disk: &D, name: &'static str, capacity: u64) -> Result<Self, Error> {
        // Small steps, since the journal's own flushes may queue behind each.
        const STEP: u64 = 1 << 20;
        let file = NamedFile::create(disk, name)?;
        (0..capacity)
            .step_by(STEP as usize)
            .try_for_each(|from| {
                file.write_zeros(from, capacity.min(from + STEP))?;
                file.flush()
            })
            .inspect_err(|_| drop(named::remove(disk, name)))?;
        Ok(Self { file, name, capacity })
    }

    /// Like [`Self::fill`], but the zeros are not written: each flush costs more, and each byte half.
    pub fn reserve(disk: &D, name: &'static str, capacity: u64) -> Result<Self, Error> {
        let file = NamedFile::create(disk, name)?;
        match file.reserve(capacity).and_then(|()| file.flush()) {
            Ok(()) => Ok(Self { file, name, capacity }),
            Err(_) => Self::fill(disk, name, capacity),
        }
    }

    /// Makes it the newest segment, atomically, of a log that ends with `last`.
    pub fn start(
        mut self,
        disk: &D,
        place: Place,
        block: u64,
        follows: Option<Place>,
        hard_state: HardState,
        last: Txid,
    ) -> Result<Segment<D>, Error> {
        let mut frame = vec![0; HEADER];
        frame.put_u64_le(self.capacity);
        frame.put_u64_le(follows.map_or(0, |end| end.segment));
        frame.put_u64_le(follows.map_or(0, |end| end.offset));
        frame::finish(&mut frame, place, block, Purpose::Start, hard_state, last);
        frame.resize(frame.len().next_multiple_of(block as usize), 0);
        self.file.write(0, &frame)?;
        self.file.publish(disk, self.name, &name(place))?;
        Ok(Segment {
            file: self.file,
            end: place.at(frame.len() as u64),
            capacity: self.capacity,
            block,
        })
    }
}

/// The segment that is being written.
pub struct Segment<D: Disk> {
    pub file: NamedFile<D>,
    /// Where the next frame goes.
    pub end: Place,
    pub capacity: u64,
    /// What its frames are padded to.
    pub block: u64,
}

impl<D: Disk> Segment<D> {
    /// Whether a frame fits, with a seal after it. A first frame always does: the file grows.
    pub fn has_room(&self, length: usize) -> bool {
        let size = (length as u64).next_multiple_of(self.block);
        self.end.offset == START_FRAME.next_multiple_of(self.block)
            || self.end.offset + size + HEADER as u64 <= self.capacity
    }
}

/// The place of the segment after the one that `place` is in.
pub fn after(place: Place) -> Place {
    Place { segment: place.segment + 1, ..place.at(0) }
}

/// Records that a later segment exists, so that its loss is not taken for the end of the log.
pub fn seal<D: Disk>(
    file: &NamedFile<D>,
    end: Place,
    block: u64,
    hard_state: HardState,
    last: Txid,
) -> Result<(), Error> {
    // It would share a block with frames of format 1. The watermark tells as much.
    if !end.offset.is_multiple_of(block) {
        return Ok(());
    }
    let mut frame = vec![0; HEADER];
    frame::finish(&mut frame, end, 1, Purpose::Seal, hard_state, last);
    file.write(end.offset, &frame)?;
    file.flush()
}
