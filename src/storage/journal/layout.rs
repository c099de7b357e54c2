//! Which entries the journal holds, and where.

use super::frame::{Place, Purpose};
use crate::protocol::{Index, Term, Txid};

/// Neighbouring frames of one segment whose entries are consecutive. It holds the entries from
/// `first` up to the next span's; any beyond those have been dropped.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: Index,
    pub start: Place,
    pub length: u64,
}

/// It grows by a span for each stride of bytes kept, and by a txid for each term.
pub struct Layout {
    pub base: Txid,
    pub last: Txid,
    /// The first entry of each term among those after `base`.
    pub term_starts: Vec<Txid>,
    spans: Vec<Span>,
    stride: u64,
}

impl Layout {
    pub fn new(stride: u64) -> Self {
        Self {
            base: Txid::default(),
            last: Txid::default(),
            term_starts: Vec::new(),
            spans: Vec::new(),
            stride,
        }
    }

    /// The txid at `index`, from the base to the last.
    pub fn txid(&self, index: Index) -> Option<Txid> {
        let started = self.term_starts.partition_point(|start| start.index <= index);
        let term = self.term_starts[..started].last().unwrap_or(&self.base).term;
        let held = self.base.index..=self.last.index;
        held.contains(&index).then_some(Txid { term, index })
    }

    pub fn holds(&self, txid: Txid) -> bool {
        self.txid(txid.index) == Some(txid)
    }

    /// A frame may be the first, or reach back into a segment that has since been compacted away.
    pub fn would_restart_at(&self, previous: Txid) -> bool {
        self.spans.is_empty() || previous.index < self.base.index
    }

    /// Takes in a frame, given the term of each of its entries.
    pub fn record(
        &mut self,
        purpose: Purpose,
        previous: Txid,
        terms: impl Iterator<Item = Term>,
        start: Place,
        length: u64,
    ) {
        if purpose == Purpose::Restart || self.would_restart_at(previous) {
            self.base = previous;
            self.spans.clear();
            self.term_starts.clear();
        }
        let continues = self
            .spans
            .last()
            .is_some_and(|span| previous == self.last && span.start.segment == start.segment);
        while self.term_starts.pop_if(|start| start.index > previous.index).is_some() {}
        self.last = previous;
        for term in terms {
            let index = self.last.index + 1;
            if self.term_starts.last().is_none_or(|start| start.term != term) {
                self.term_starts.push(Txid { term, index });
            }
            self.last = Txid { term, index };
        }
        match self.spans.last_mut() {
            Some(_) if continues && self.last == previous => {}
            Some(span) if continues && start.offset - span.start.offset < self.stride => {
                span.length = start.offset + length - span.start.offset;
            }
            _ => {
                let first = previous.index + 1;
                while self.spans.pop_if(|span| span.first >= first).is_some() {}
                self.spans.push(Span { first, start, length });
            }
        }
    }

    /// The span that holds an entry of the log, and the last index that it holds.
    pub fn find(&self, index: Index) -> (Span, Index) {
        let next = self.spans.partition_point(|span| span.first <= index);
        let last = self.spans.get(next).map_or(self.last.index, |next| next.first - 1);
        (self.spans[next - 1], last)
    }

    /// The bytes of the spans that begin after `index`.
    pub fn size_after(&self, index: Index) -> u64 {
        self.spans.iter().filter(|span| span.first > index).map(|span| span.length).sum()
    }

    /// Forgets the segments that hold nothing after `through`, and gives the oldest that stays.
    pub fn compact(&mut self, through: Index) -> u64 {
        let oldest = self.find(through.max(self.base.index).saturating_add(1)).0.start.segment;
        let dropped = self.spans.partition_point(|span| span.start.segment < oldest);
        self.spans.drain(..dropped);
        let first = self.spans[0].first;
        let first_kept = self.txid(first);
        self.base = self.txid(first - 1).expect("spans lie within the log");
        self.term_starts.retain(|start| start.index > first);
        self.term_starts.splice(..0, first_kept);
        oldest
    }
}
