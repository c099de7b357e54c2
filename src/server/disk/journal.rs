//! Hands the core's flushes and loads to the journal.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::protocol::{Entry, Index, Input, NodeId, NodeSet, Write};
use crate::server::{Context, JournalJob};

/// How long after the last commit an idle node notes it on disk, so that a restart knows of it.
const MARK_AFTER: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub struct Journal {
    mark_at: Option<Duration>,
    /// The peers for whom it is being read.
    loading: NodeSet,
    is_overdue: bool,
}

impl Journal {
    pub fn flush(&mut self, cx: &mut Context, write: Write) {
        cx.submit(JournalJob::Flush { write, applied: cx.log().applied() });
        self.on_applied(cx);
    }

    pub fn on_applied(&mut self, cx: &Context) {
        self.mark_at = Some(cx.now() + MARK_AFTER);
    }

    /// One for each peer bounds the queue; the answer makes the core ask again.
    pub fn load(
        &mut self,
        cx: &mut Context,
        peer: NodeId,
        span: RangeInclusive<Index>,
        weight: usize,
    ) {
        if !self.loading.contains(peer) {
            self.loading = self.loading.with(peer);
            let (first, last) = span.into_inner();
            cx.submit(JournalJob::Load { peer: Some(peer), first, last, weight });
        }
    }

    pub(super) fn on_loaded(
        &mut self,
        cx: &mut Context,
        peer: NodeId,
        first: Index,
        entries: Vec<Entry>,
    ) {
        self.loading = self.loading.without(peer);
        cx.step(Input::Loaded { peer, first, entries });
    }

    pub(super) fn on_flushed(&mut self, cx: &mut Context) {
        self.is_overdue = false;
        cx.step(Input::Flushed);
    }

    pub(super) fn note_overdue(&mut self, is_overdue: bool) {
        self.is_overdue |= is_overdue;
    }

    /// A flush that is outstanding may have another behind it, which the mark must not overtake.
    pub(super) fn end_turn(&mut self, cx: &mut Context) {
        if self.mark_at.take_if(|due| *due <= cx.now()).is_some() && !cx.node().is_flushing() {
            cx.submit(JournalJob::Mark(cx.log().applied()));
        }
    }

    /// Until a restored snapshot is flushed, the journal does not reach what is applied.
    pub(super) fn finish_stop(&self, cx: &mut Context) {
        if cx.log().applied() > cx.log().base().index {
            cx.submit(JournalJob::Mark(cx.log().applied()));
        }
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.is_overdue
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.mark_at
    }
}
