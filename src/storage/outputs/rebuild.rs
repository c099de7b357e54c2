//! A new file for a segment that is damaged or missing.

use std::ops::Range;

use super::Block;
use super::extent::{self, Extent};
use crate::protocol::Index;
use crate::storage::{Disk, Draft, Error};

/// Give its blocks to [`super::Outputs::rebuild`]. Dropping it leaves the store as it was.
pub struct Rebuild<D: Disk> {
    draft: Draft<D>,
    extent: Extent,
    /// Where the next segment begins.
    through: Index,
}

impl<D: Disk> Rebuild<D> {
    pub(super) fn new(disk: D, after: Index, through: Index) -> Self {
        Self { draft: Draft::new(disk), extent: Extent::empty(after), through }
    }

    /// It needs the outputs of the entries after the start of this, up to its end.
    pub fn missing(&self) -> Range<Index> {
        self.extent.through..self.through
    }

    pub(super) fn segment(&self) -> Index {
        self.extent.after
    }

    pub(super) fn size(&self) -> u64 {
        self.extent.length
    }

    pub(super) fn push(&mut self, block: &Block, stride: u64) {
        if block.bytes.is_empty() {
            self.extent.through = block.through;
        } else {
            let mut bytes = Vec::new();
            block.encode(self.extent.after, self.extent.length, &mut bytes);
            self.draft.append(&bytes);
            self.extent.push(block, stride);
        }
    }

    pub(super) fn publish(mut self) -> Result<(), Error> {
        self.extent.write_footer(self.draft.file()?)?;
        self.draft.publish(&extent::name(self.extent.after))
    }
}
