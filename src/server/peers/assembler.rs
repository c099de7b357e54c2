//! Joins pages, which may end in the middle of an entry's outputs, into blocks of whole entries.

use crate::protocol::Index;
use crate::server::state::BLOCK;
use crate::service::{Page, Position};
use crate::storage::Block;

#[derive(Debug)]
pub(super) struct Assembler {
    /// The last entry whose outputs have all come, and the pages since.
    whole: Index,
    partial: Vec<Page>,
}

impl Assembler {
    pub(super) fn after(whole: Index) -> Self {
        Self { whole, partial: Vec::new() }
    }

    /// Where the next page must start.
    pub(super) fn position(&self) -> Position {
        self.partial.last().map_or(Position::end_of(self.whole), |page| page.reached)
    }

    /// Gives the blocks that the page completes.
    pub(super) fn push(&mut self, page: Page) -> Vec<Block> {
        let whole = page.reached.whole_through();
        self.partial.push(page);
        let Some(mut rest) = (whole > self.whole).then(|| Page::join(&self.partial)).flatten()
        else {
            return Vec::new();
        };
        let mut blocks = Vec::new();
        while self.whole < whole {
            let through = rest.clone().up_to(BLOCK).reached.index.clamp(self.whole + 1, whole);
            let front;
            (front, rest) = rest.split(Position::end_of(through));
            blocks.push(Block { after: self.whole, through, bytes: front.records });
            self.whole = through;
        }
        self.partial = vec![rest];
        blocks
    }
}
