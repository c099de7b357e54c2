//! Writes blocks at the end of the newest segment, in whole pages that bypass the kernel's cache.

use super::{Block, extent::Extent};
use crate::storage::{Disk, Error, disk, named::NamedFile};

#[derive(Default)]
pub(super) struct Appender {
    buffer: Vec<u8>,
    /// What the segment has in its last, partial page, if that is known.
    last_page: Option<Vec<u8>>,
}

impl Appender {
    /// Zeros fill the page in which the blocks end, and the next write begins with that page.
    pub(super) fn write<D: Disk>(
        &mut self,
        file: &NamedFile<D>,
        extent: &Extent,
        blocks: &[Block],
        page: u64,
    ) -> Result<(), Error> {
        let offset = extent.length - extent.length % page;
        let known = self.last_page.take();
        let mut last_page = known.map_or_else(|| file.read(offset, extent.length % page), Ok)?;
        last_page.resize((extent.length % page) as usize, 0);
        let size: usize = blocks.iter().map(Block::stored_size).sum();
        let (buffer, page) = (&mut self.buffer, page as usize);
        let start = disk::align(buffer, size + 2 * page);
        buffer.append(&mut last_page);
        for block in blocks.iter().filter(|block| !block.bytes.is_empty()) {
            block.encode(extent.after, offset + (buffer.len() - start) as u64, buffer);
        }
        let length = buffer.len() - start;
        last_page.extend_from_slice(&buffer[buffer.len() - length % page..]);
        buffer.resize(start + length.next_multiple_of(page), 0);
        file.write_direct(offset, &buffer[start..])?;
        buffer.clear();
        buffer.shrink_to(2 << 20);
        self.last_page = Some(last_page);
        Ok(())
    }

    /// The newest segment is another now, or has been cut.
    pub(super) fn forget(&mut self) {
        self.last_page = None;
    }
}
