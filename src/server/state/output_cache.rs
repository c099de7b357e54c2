//! The newest outputs: kept in memory for readers that keep up, and handed to the disk in bulk.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::protocol::Index;
use crate::server::{ArchiveJob, Context};
use crate::service::{Page, Position};
use crate::storage::Block;

/// About the most that a block of outputs holds. Shorter pages than the least are joined.
pub const BLOCK: usize = 128 << 10;
const LEAST_BLOCK: usize = 16 << 10;

/// Outputs wait for this many bytes before they are written. A crash loses nothing by that, since
/// replaying the journal makes them again.
const WRITE: usize = 512 << 10;

const KEPT: usize = 2 << 20;

/// With this much on its way to the disk, the application is given no more entries.
const MOST_UNSTORED: usize = 16 << 20;

/// What keeping a page costs besides its records.
const PAGE_OVERHEAD: usize = 96;

#[derive(Debug)]
pub struct OutputCache {
    /// The outputs of the entries after `start`, up to `through`. None is empty.
    pages: VecDeque<Page>,
    start: Index,
    through: Index,
    kept: usize,
    /// The disk has been handed the outputs up to here.
    handed: Index,
    unhanded: usize,
    unstored: usize,
}

impl OutputCache {
    pub fn after(index: Index) -> Self {
        Self {
            pages: VecDeque::new(),
            start: index,
            through: index,
            kept: 0,
            handed: index,
            unhanded: 0,
            unstored: 0,
        }
    }

    /// Drops every output, here and on disk.
    pub fn restart_after(&mut self, cx: &mut Context, index: Index) {
        *self = Self { unstored: self.unstored, ..Self::after(index) };
        cx.submit(ArchiveJob::RestartAfter(index));
    }

    /// The last entry whose outputs this node has, here or on disk.
    pub fn through(&self) -> Index {
        self.through
    }

    /// Adds the outputs of the whole entries that follow `after`. Those that it has already are
    /// skipped, and so is a page that would leave a gap.
    pub fn push(&mut self, after: Index, mut page: Page) {
        if !(after..page.reached.index).contains(&self.through) {
            return;
        }
        if after < self.through {
            page = page.after(Position::end_of(self.through));
        }
        self.through = page.reached.index;
        if !page.records.is_empty() {
            self.kept += PAGE_OVERHEAD + page.records.len();
            self.unhanded += PAGE_OVERHEAD + page.records.len();
            self.pages.push_back(page);
        }
    }

    pub fn store_full_blocks(&mut self, cx: &mut Context) {
        if self.unhanded >= WRITE {
            self.store(cx);
        }
    }

    /// Hands the disk all that it has not had.
    pub fn store(&mut self, cx: &mut Context) {
        while self.handed < self.through {
            let (before, mut blocks) = (self.unstored, Vec::new());
            while self.unstored - before < 2 * WRITE
                && let Some(block) = self.take_block()
            {
                blocks.push(block);
            }
            cx.submit(ArchiveJob::Append(blocks));
        }
    }

    /// The next of what the disk has not been handed. A file ends only between blocks, so larger
    /// ones would make `retain` drop far more than it must.
    fn take_block(&mut self) -> Option<Block> {
        if self.handed == self.through {
            return None;
        }
        let Page { records, reached } = self.joined(Position::end_of(self.handed), LEAST_BLOCK);
        let block = Block { after: self.handed, through: reached.index, bytes: records };
        (self.handed, self.unhanded) = (block.through, 0);
        self.unstored += block.bytes.len();
        while self.kept > KEPT
            && let Some(oldest) = self.pages.pop_front_if(|page| page.reached.index <= self.handed)
        {
            self.kept -= PAGE_OVERHEAD + oldest.records.len();
            self.start = oldest.reached.index;
        }
        Some(block)
    }

    pub fn stored(&mut self, bytes: usize) {
        self.unstored -= bytes;
    }

    pub fn is_clogged(&self) -> bool {
        self.unstored > MOST_UNSTORED
    }

    /// About `limit` bytes of outputs, unless they start further back than memory reaches.
    pub fn read(&self, after: Position, limit: usize) -> Option<Page> {
        (after.whole_through() >= self.start).then(|| self.joined(after, limit).up_to(limit))
    }

    fn joined(&self, after: Position, limit: usize) -> Page {
        let first = self.pages.partition_point(|page| page.reached <= after);
        let mut pages = Vec::new();
        let mut size = 0;
        for page in self.pages.range(first..) {
            if size >= limit {
                return Page::join(&pages)
                    .unwrap_or(Page { records: Bytes::new(), reached: after });
            }
            let page = if pages.is_empty() { page.after(after) } else { page.clone() };
            size += page.records.len();
            pages.push(page);
        }
        let records = Page::join(&pages).map_or(Bytes::new(), |page| page.records);
        Page { records, reached: after.max(Position::end_of(self.through)) }
    }
}
