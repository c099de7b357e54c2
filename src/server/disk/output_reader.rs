//! Reads pages of stored outputs.
//!
//! A block holds whole entries and has one checksum, so one message can make it far larger than a
//! page. Such a block is read whole once, and after that piece by piece.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::protocol::Index;
use crate::service::{Page, Position};
use crate::storage::{self, Block, Disk, Outputs};

const PIECE: usize = 256 << 10;

/// How many large blocks are remembered.
const KEPT: usize = 64;

#[derive(Default)]
pub(super) struct OutputReader {
    large: VecDeque<LargeBlock>,
}

struct LargeBlock {
    after: Index,
    through: Index,
    pieces: Vec<Piece>,
}

struct Piece {
    reached: Position,
    start: u64,
    end: u64,
    checksum: u32,
}

impl OutputReader {
    pub(super) fn read<D: Disk>(
        &mut self,
        outputs: &Outputs<D>,
        after: Position,
        limit: usize,
    ) -> Result<Page, storage::Error> {
        let page = match self.read_piece(outputs, after) {
            Some(page) => page,
            None => {
                let blocks = outputs.read(after.whole_through(), limit)?;
                let pages: Vec<_> = blocks.into_iter().map(|block| self.take_in(block)).collect();
                Page::join(&pages).unwrap_or(Page { records: Bytes::new(), reached: after })
            }
        };
        Ok(page.after(after).up_to(limit))
    }

    /// None too if the file has changed, or is damaged: reading the whole block then tells which.
    fn read_piece<D: Disk>(&self, outputs: &Outputs<D>, after: Position) -> Option<Page> {
        let holds = |it: &&LargeBlock| (it.after..it.through).contains(&after.whole_through());
        let block = self.large.iter().find(holds).filter(|it| it.after >= outputs.oldest())?;
        let piece = block.pieces.get(block.pieces.partition_point(|it| it.reached <= after))?;
        let records = outputs.read_part(block.after, piece.start..piece.end).ok()??;
        let is_intact = crc32c::crc32c(&records) == piece.checksum;
        is_intact.then(|| Page { records: records.into(), reached: piece.reached })
    }

    fn take_in(&mut self, Block { after, through, bytes }: Block) -> Page {
        let page = Page { records: bytes, reached: Position::end_of(through) };
        if page.records.len() > 2 * PIECE {
            let (mut pieces, mut rest, mut start) = (Vec::new(), page.clone(), 0);
            while !rest.records.is_empty() {
                let Page { records, reached } = rest.clone().up_to(PIECE);
                let end = start + records.len() as u64;
                pieces.push(Piece { reached, start, end, checksum: crc32c::crc32c(&records) });
                (rest.records, start) = (rest.records.slice(records.len()..), end);
            }
            self.large.retain(|known| known.through <= after || known.after >= through);
            self.large.truncate(KEPT - 1);
            self.large.push_front(LargeBlock { after, through, pieces });
        }
        page
    }
}
