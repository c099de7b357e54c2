//! What one segment of outputs holds, and where.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Block;
use crate::{
    protocol::Index,
    storage::{
        Disk, Error,
        named::{self, NamedFile},
        record,
    },
};

pub const SUFFIX: &str = ".out";
const MAGIC: &record::Magic = b"diarchyF";

pub fn name(segment: Index) -> String {
    named::numbered(segment.0, SUFFIX)
}

/// Entries in the range that no stored block covers had no outputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extent {
    /// Also the segment's name.
    pub after: Index,
    pub through: Index,
    /// The bytes of its blocks.
    pub length: u64,
    /// The `after` and the offset of one block in each stride, beyond the first.
    signposts: Vec<(Index, u64)>,
}

/// Some whole blocks, which cover the entries up to `through`.
pub struct BlockRange {
    pub bytes: Range<u64>,
    pub through: Index,
}

impl Extent {
    pub fn empty(after: Index) -> Self {
        Self { after, through: after, length: 0, signposts: Vec::new() }
    }

    /// Whether its indexes and offsets rise, as in any that was written.
    pub fn is_ordered(&self) -> bool {
        let (start, end) = ((self.after, 0), (self.through, self.length));
        let places = || [start].into_iter().chain(self.signposts.iter().copied()).chain([end]);
        places().is_sorted_by_key(|(index, _)| index) && places().is_sorted_by_key(|(_, at)| at)
    }

    pub fn push(&mut self, block: &Block, stride: u64) {
        if self.length >= self.signposts.last().map_or(0, |&(_, offset)| offset) + stride {
            self.signposts.push((block.after, self.length));
        }
        self.length += block.stored_size() as u64;
        self.through = block.through;
    }

    /// A range that covers the entry after `after`, and about `bytes` in all.
    pub fn find(&self, after: Index, bytes: usize) -> BlockRange {
        let passed = self.signposts.partition_point(|&(index, _)| index <= after);
        let (behind, ahead) = self.signposts.split_at(passed);
        let start = behind.last().map_or(0, |&(_, offset)| offset);
        let next = ahead.partition_point(|&(_, offset)| offset - start < bytes as u64);
        let (through, end) = *ahead.get(next).unwrap_or(&(self.through, self.length));
        BlockRange { bytes: start..end, through }
    }

    /// Ends the file with this extent, and returns the file's size.
    pub fn write_footer<D: Disk>(&self, file: &NamedFile<D>) -> Result<u64, Error> {
        let (mut footer, checksum) = record::wrap(MAGIC, self, &[]);
        footer.extend(checksum);
        footer.extend(self.length.to_le_bytes());
        let size = self.length + footer.len() as u64;
        file.write(self.length, &footer)?;
        file.truncate(size)?;
        Ok(size)
    }

    /// `None` if it is damaged.
    pub fn read_footer<D: Disk>(file: &NamedFile<D>, after: Index) -> Result<Option<Self>, Error> {
        let end = file.size()?.saturating_sub(8);
        let Ok(start) = file.read(end, 8)?.try_into().map(u64::from_le_bytes) else {
            return Ok(None);
        };
        let footer = file.read(start, end.saturating_sub(start))?;
        match record::unwrap::<Self>(MAGIC, &footer, file.path()) {
            Ok((extent, _)) => Ok((extent.after == after && extent.is_ordered()).then_some(extent)),
            Err(Error::FileDamaged(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The segment's blocks up to the first that is damaged.
    pub fn salvage(disk: &impl Disk, after: Index, stride: u64) -> Result<Self, Error> {
        let mut extent = Self::empty(after);
        if let Some(file) = NamedFile::open_if_present(disk, &name(after))? {
            Block::decode_all(file.read_all()?.into(), after, 0)
                .for_each(|block| extent.push(&block, stride));
        }
        Ok(extent)
    }
}
