//! The open store of outputs.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use super::{
    Block, OutputsFlush, Rebuild,
    appender::Appender,
    block,
    extent::{self, Extent},
    flush::{self, Progress, Watermark},
};
use crate::{
    protocol::Index,
    storage::{
        Disk, Error, Notice, Options,
        named::{self, NamedFile},
    },
};

/// An empty file that goes before `retain` first drops a segment. Until then, a missing one is lost.
const UNTRIMMED: &str = "untrimmed";

/// The closed segments, with their sizes once `retain` has needed them.
type Closed = BTreeMap<Index, Option<u64>>;

/// Blocks of outputs, in order and without gaps. A restart keeps what was flushed, and replay
/// makes the rest again.
pub struct Outputs<D: Disk> {
    disk: D,
    options: Options,
    floor: Index,
    is_trimmed: bool,
    closed: Closed,
    newest: Extent,
    file: NamedFile<D>,
    appender: Appender,
    flushes: u64,
    progress: Arc<Progress>,
}

impl<D: Disk> Outputs<D> {
    pub(in crate::storage) fn open(
        disk: D,
        options: Options,
        notices: &mut Vec<Notice>,
    ) -> Result<Self, Error> {
        let segments: Vec<_> =
            named::numbers(&disk, extent::SUFFIX)?.into_iter().map(Index).collect();
        let stored = match Watermark::load(&disk) {
            Err(Error::FileDamaged(_)) => None,
            loaded => loaded?.filter(|it| it.floor <= it.newest.after && it.newest.is_ordered()),
        };
        let floor =
            stored.as_ref().map(|it| it.floor).or(segments.first().copied()).unwrap_or(Index::ZERO);
        let mut salvage = |segment, culprit: &str| {
            let extent = Extent::salvage(&disk, segment, options.output_stride)?;
            let (path, through) = (disk.path(culprit), extent.through);
            notices.push(Notice::OutputsCut { path, through });
            Ok::<_, Error>((extent, true))
        };
        let (newest, is_changed) = match (stored, segments.last()) {
            (Some(Watermark { newest, .. }), _) if size(&disk, newest.after)? >= newest.length => {
                (newest, false)
            }
            (Some(Watermark { newest, .. }), _) => {
                salvage(newest.after, &extent::name(newest.after))?
            }
            (None, Some(&segment)) => salvage(segment, flush::NAME)?,
            (None, None) => {
                NamedFile::create(&disk, UNTRIMMED)?;
                (Extent::empty(Index::ZERO), true)
            }
        };
        let progress = Arc::new(Progress::starting_in(newest.after));
        let watermark = Watermark { floor, newest };
        if is_changed {
            // Only what was salvaged may still be unflushed.
            let salvaged = watermark.newest.length > 0;
            let flush = OutputsFlush {
                disk: disk.clone(),
                number: 0,
                segments: salvaged.then_some(watermark.newest.after).into_iter().collect(),
                watermark: watermark.clone(),
                progress: progress.clone(),
            };
            flush.run()?;
        }
        let (file, mut closed) = trim_to(&disk, &watermark)?;
        let is_trimmed = NamedFile::open_if_present(&disk, UNTRIMMED)?.is_none();
        if !is_trimmed && floor < watermark.newest.after {
            closed.insert(floor, None);
        }
        Ok(Self {
            disk,
            options,
            floor,
            is_trimmed,
            closed,
            newest: watermark.newest,
            file,
            appender: Appender::default(),
            flushes: 0,
            progress,
        })
    }

    /// The last entry whose outputs are here.
    pub fn through(&self) -> Index {
        self.newest.through
    }

    /// The least `after` that can be read.
    pub fn oldest(&self) -> Index {
        *self.closed.keys().next().unwrap_or(&self.newest.after)
    }

    /// The least `after` that can be read once the files are deleted: the newest is held open.
    pub fn oldest_open(&self) -> Index {
        self.newest.after
    }

    /// An empty block is not written. After an error the store is as it was.
    ///
    /// # Panics
    /// If the block does not start at [`Self::through`], or has outputs but covers no entry.
    pub fn append(&mut self, block: &Block) -> Result<(), Error> {
        self.append_all(std::slice::from_ref(block))
    }

    /// Like [`Self::append`] for each, with one write for each segment.
    pub fn append_all(&mut self, mut blocks: &[Block]) -> Result<(), Error> {
        let Options { output_segment, output_stride, block: page, .. } = self.options;
        while let Some(first) = blocks.first() {
            let (mut length, mut through) = (self.newest.length, self.through());
            if length >= output_segment.max(1) && !first.bytes.is_empty() {
                self.close_newest()?;
                length = 0;
            }
            let fits = |block: &&Block| {
                assert_eq!(
                    std::mem::replace(&mut through, block.through),
                    block.after,
                    "outputs have no gaps"
                );
                let least = block.after + u64::from(!block.bytes.is_empty());
                assert!(block.through >= least, "outputs come from entries");
                let fits = block.bytes.is_empty() || length < output_segment.max(1);
                length +=
                    if fits && !block.bytes.is_empty() { block.stored_size() as u64 } else { 0 };
                fits
            };
            let (now, later) = blocks.split_at(blocks.iter().take_while(fits).count());
            if length > self.newest.length {
                self.appender.write(&self.file, &self.newest, now, page)?;
            }
            for block in now {
                match block.bytes.is_empty() {
                    true => self.newest.through = block.through,
                    false => self.newest.push(block, output_stride),
                }
            }
            blocks = later;
        }
        Ok(())
    }

    fn close_newest(&mut self) -> Result<(), Error> {
        let (size, next) = (self.newest.write_footer(&self.file)?, self.through());
        self.file = NamedFile::create(&self.disk, &extent::name(next))?;
        self.closed.insert(self.newest.after, Some(size));
        self.newest = Extent::empty(next);
        self.appender.forget();
        Ok(())
    }

    /// Starts to replace the segment that cannot be read after `damaged`, with all that precedes.
    pub fn begin_rebuild(&mut self, damaged: Index) -> Result<Rebuild<D>, Error> {
        let segment = self.segment_of(damaged);
        if segment == self.newest.after {
            self.close_newest()?;
        }
        // The watermark says where the blocks of its segment lie, so it must move on from this one.
        self.flush()?;
        let next = self.closed.range(segment + 1..).next().map(|(&next, _)| next);
        let mut rebuild =
            Rebuild::new(self.disk.clone(), segment, next.unwrap_or(self.newest.after));
        while let Range { start, end } = rebuild.missing()
            && let Ok(blocks) = self.read(start, 0)
            && let Some(block) = blocks.first().filter(|it| it.after == start && it.through <= end)
        {
            rebuild.push(block, self.options.output_stride);
        }
        Ok(rebuild)
    }

    /// Adds the next block that is missing. None once it is done, or `retain` has made it needless.
    pub fn rebuild(
        &mut self,
        mut rebuild: Rebuild<D>,
        block: &Block,
    ) -> Result<Option<Rebuild<D>>, Error> {
        if rebuild.segment() < self.oldest() {
            return Ok(None);
        }
        if block.after == rebuild.missing().start && block.through <= rebuild.missing().end {
            rebuild.push(block, self.options.output_stride);
        }
        let (segment, missing) = (rebuild.segment(), rebuild.missing());
        // Many segments in a row may be gone, and `retain` drops files whole.
        if !missing.is_empty() && rebuild.size() < 2 * self.options.output_segment.max(1) {
            return Ok(Some(rebuild));
        }
        rebuild.publish()?;
        self.closed.insert(segment, None);
        Ok((!missing.is_empty())
            .then(|| Rebuild::new(self.disk.clone(), missing.start, missing.end)))
    }

    /// Some bytes of the block that begins after `after`. The caller must verify them.
    pub fn read_part(&self, after: Index, part: Range<u64>) -> Result<Option<Vec<u8>>, Error> {
        let segment = self.segment_of(after);
        let file = NamedFile::open(&self.disk, &extent::name(segment))?;
        let stretch = match segment == self.newest.after {
            true => Some(self.newest.find(after, 0)),
            false => Extent::read_footer(&file, segment)?.map(|extent| extent.find(after, 0)),
        };
        let mut offset = stretch.map_or(u64::MAX, |stretch| stretch.bytes.start);
        while let Some((length, begins)) = Block::peek(&file.read(offset, block::HEADER as u64)?) {
            offset += block::HEADER as u64;
            if begins >= after {
                return file.read(offset + part.start, part.end - part.start).map(Some);
            }
            offset = offset.saturating_add(length);
        }
        Ok(None)
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.flush_later().run()
    }

    /// Like [`Self::flush`], but appends and reads can go on while another thread runs it.
    pub fn flush_later(&mut self) -> OutputsFlush<D> {
        self.flush_to(self.floor, self.newest.clone())
    }

    /// Blocks without gaps, from the one that holds entry `after + 1`; none if that is yet to come.
    /// It gives one block with outputs whatever its size, and more within `max_bytes`. A run of
    /// empty blocks may come back split or joined differently.
    pub fn read(&self, after: Index, max_bytes: usize) -> Result<Vec<Block>, Error> {
        let oldest = self.oldest();
        if after < oldest {
            return Err(Error::Gone { oldest });
        }
        let (mut blocks, mut reached, mut bytes) = (Vec::new(), after, 0);
        while reached < self.through() && (bytes == 0 || bytes < max_bytes) {
            let mut found = Vec::new();
            let outcome = self.read_range(reached, max_bytes - bytes, &mut found);
            for block in found {
                if bytes > 0 && bytes + block.bytes.len() > max_bytes {
                    return Ok(blocks);
                }
                bytes += block.bytes.len();
                reached = block.through;
                blocks.push(block);
            }
            match outcome {
                Ok(()) => {}
                Err(error) if blocks.is_empty() => return Err(error),
                // The reader gets all that is intact, and the error when it asks for more.
                Err(_) => break,
            }
        }
        Ok(blocks)
    }

    /// Drops the oldest segments while the store is larger than `bytes`, but no output of an entry
    /// after `keep_after`, and none that the last flush did not cover.
    pub fn retain(&mut self, bytes: u64, keep_after: Index) -> Result<(), Error> {
        let mut total = self.newest.length;
        for (&segment, known) in &mut self.closed {
            total += match *known {
                Some(size) => size,
                None => *known.insert(size(&self.disk, segment)?),
            };
        }
        while total > bytes
            && let Some((&segment, &size)) = self.closed.first_key_value()
            && let through = *self.closed.keys().nth(1).unwrap_or(&self.newest.after)
            && through <= keep_after.min(self.progress.segment())
        {
            if !self.is_trimmed {
                named::remove(&self.disk, UNTRIMMED)?;
                named::flush_names(&self.disk)?;
                self.is_trimmed = true;
            }
            // One at a time, or a crash could leave a gap.
            named::remove(&self.disk, &extent::name(segment))?;
            self.closed.remove(&segment);
            total -= size.unwrap_or(0);
            named::flush_names(&self.disk)?;
        }
        Ok(())
    }

    /// Drops everything, atomically. The next block starts after `index`.
    pub fn restart_after(&mut self, index: Index) -> Result<(), Error> {
        self.reset(index, Extent::empty(index))
    }

    fn reset(&mut self, floor: Index, newest: Extent) -> Result<(), Error> {
        let flush = self.flush_to(floor, newest);
        let watermark = flush.watermark.clone();
        flush.run()?;
        self.appender.forget();
        (self.file, self.closed) = trim_to(&self.disk, &watermark)?;
        (self.floor, self.newest) = (floor, watermark.newest);
        Ok(())
    }

    fn flush_to(&mut self, floor: Index, newest: Extent) -> OutputsFlush<D> {
        let unflushed = self.closed.range(self.progress.segment().max(floor)..);
        let segments = unflushed.map(|(&segment, _)| segment).chain([self.newest.after]);
        self.flushes += 1;
        OutputsFlush {
            disk: self.disk.clone(),
            number: self.flushes,
            segments: segments
                .filter(|segment| (floor..newest.through).contains(segment))
                .collect(),
            watermark: Watermark { floor, newest },
            progress: self.progress.clone(),
        }
    }

    /// The segment that should hold the entry after `after`, or else the oldest.
    fn segment_of(&self, after: Index) -> Index {
        match self.closed.range(..=after).next_back() {
            _ if after >= self.newest.after => self.newest.after,
            Some((&segment, _)) => segment,
            None => self.oldest(),
        }
    }

    /// Adds about `bytes` of blocks from `after` on, or those before the first damage.
    fn read_range(
        &self,
        mut after: Index,
        bytes: usize,
        blocks: &mut Vec<Block>,
    ) -> Result<(), Error> {
        let segment = self.segment_of(after);
        let damaged = |segment, offset, after| Error::OutputsDamaged {
            path: self.disk.path(&extent::name(segment)),
            offset,
            after,
        };
        let closed;
        let (file, range) = if segment == self.newest.after {
            (&self.file, self.newest.find(after, bytes))
        } else {
            closed = NamedFile::open_if_present(&self.disk, &extent::name(segment))?
                .ok_or_else(|| damaged(segment, 0, after))?;
            match Extent::read_footer(&closed, segment)? {
                Some(extent) if after < extent.through => (&closed, extent.find(after, bytes)),
                Some(extent) => return Err(damaged(extent.through, 0, after)),
                None => return Err(damaged(segment, closed.size()?, after)),
            }
        };
        let mut offset = range.bytes.start;
        let buffer = file.read(offset, range.bytes.end - offset)?;
        for block in Block::decode_all(buffer.into(), segment, offset) {
            offset += block.stored_size() as u64;
            if block.after > after {
                blocks.push(Block::empty(after, block.after));
            }
            if block.through > after {
                after = block.through;
                blocks.push(block);
            }
        }
        if offset < range.bytes.end {
            return Err(damaged(segment, offset, after));
        }
        if after < range.through {
            blocks.push(Block::empty(after, range.through));
        }
        Ok(())
    }
}

/// Nought if the segment is missing.
fn size(disk: &impl Disk, segment: Index) -> Result<u64, Error> {
    NamedFile::open_if_present(disk, &extent::name(segment))?.map_or(Ok(0), |file| file.size())
}

/// Drops what lies outside a stored watermark. Gives the newest segment, and the closed ones.
fn trim_to<D: Disk>(
    disk: &D,
    Watermark { floor, newest }: &Watermark,
) -> Result<(NamedFile<D>, Closed), Error> {
    let mut closed = BTreeMap::new();
    for segment in named::numbers(disk, extent::SUFFIX)?.into_iter().map(Index) {
        if (*floor..newest.after).contains(&segment) {
            closed.insert(segment, None);
        } else if segment != newest.after {
            named::remove(disk, &extent::name(segment))?;
        }
    }
    let name = extent::name(newest.after);
    let file = match NamedFile::open_if_present(disk, &name)? {
        Some(file) => file,
        None => NamedFile::create(disk, &name)?,
    };
    file.truncate(newest.length)?;
    Ok((file, closed))
}
