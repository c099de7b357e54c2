//! What has reached the disk, and the promises that wait for it.

use alloc::vec::Vec;
use core::mem::discriminant;

use serde::{Deserialize, Serialize};

use super::node::{Node, Step};
use super::{Ballot, Effect, Event, Fault, Index, Message, NodeSet, StepDown, Timer, Txid, Write};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Flushing {
    /// The ballot in the latest flush, finished or not.
    ballot: Ballot,
    /// The log matches the latest flush, finished or not, up to here.
    written: Index,
    /// The log matches the disk up to here.
    pub(super) flushed: Index,
    /// A snapshot has replaced the log, and no flush has said so yet.
    restart_after: Option<Txid>,
    pub(super) outstanding: bool,
    held: Vec<Held>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Held {
    to: NodeSet,
    message: Message,
    flushes_left: u8,
}

impl Flushing {
    pub(super) fn new(ballot: Ballot, last: Index) -> Self {
        Self {
            ballot,
            written: last,
            flushed: last,
            restart_after: None,
            outstanding: false,
            held: Vec::new(),
        }
    }

    pub(super) fn cut_after(&mut self, kept: Index) {
        self.written = self.written.min(kept);
        self.flushed = self.flushed.min(kept);
    }

    pub(super) fn restart_after(&mut self, base: Txid) {
        self.restart_after = Some(base);
        self.written = base.index;
        self.flushed = base.index;
    }

    /// A later term may cut the entries that a held `Ack` speaks of before they are written.
    pub(super) fn drop_acks(&mut self) {
        self.held.retain(|held| !matches!(held.message, Message::Ack { .. }));
    }

    pub(super) fn drop_all_held(&mut self) {
        self.held.clear();
    }
}

impl Node {
    fn has_unwritten_changes(&self) -> bool {
        self.ballot != self.flushing.ballot
            || self.log.last().index != self.flushing.written
            || self.flushing.restart_after.is_some()
    }

    /// Sends `message` once all that the node has changed so far is on disk.
    ///
    /// An early `RequestVote` could get a node that crashes elected twice in one term, an early
    /// `Ack` could commit what a crash then loses, and an early `Credential` would let a node with
    /// a hung disk win every round.
    pub(super) fn send_after_flush(&mut self, to: NodeSet, message: Message) {
        let flushes_left =
            u8::from(self.flushing.outstanding) + u8::from(self.has_unwritten_changes());
        // The newer message says more, and dropping the older bounds the queue under a hung disk.
        let kind = discriminant(&message);
        let held = &mut self.flushing.held;
        held.retain(|old| {
            (old.to, discriminant(&old.message), old.flushes_left) != (to, kind, flushes_left)
        });
        held.push(Held { to, message, flushes_left });
    }

    /// Sends each held message that waits no longer. One to this node may make more.
    pub(super) fn release(&mut self, step: &mut Step) {
        while let Some(at) = self.flushing.held.iter().position(|held| held.flushes_left == 0) {
            let Held { to, message, .. } = self.flushing.held.remove(at);
            step.send(to.without(self.id), message.clone());
            if to.contains(self.id) {
                self.receive(step, self.id, self.incarnation, message);
            }
        }
    }

    pub(super) fn start_flush(&mut self, step: &mut Step) {
        if self.flushing.outstanding || !self.has_unwritten_changes() {
            return;
        }
        let first = self.flushing.written + 1;
        step.emit(Effect::Flush(Write {
            ballot: self.ballot,
            restart_after: self.flushing.restart_after.take(),
            first,
            entries: self
                .log
                .share(first, (self.log.last().index - self.flushing.written) as usize),
        }));
        step.set_timer(Timer::SlowFlush, step.settings.timeout);
        self.flushing.ballot = self.ballot;
        self.flushing.written = self.log.last().index;
        self.flushing.outstanding = true;
    }

    pub(super) fn on_flushed(&mut self) {
        if self.flushing.outstanding {
            self.flushing.outstanding = false;
            self.flushing.flushed = self.flushing.written;
            self.flushing.held.iter_mut().for_each(|held| held.flushes_left -= 1);
        }
    }

    /// A sequencer whose disk hangs can commit nothing, yet its heartbeats would keep others out.
    pub(super) fn on_slow_flush(&mut self, step: &mut Step) {
        if self.flushing.outstanding {
            step.report(Event::Fault(Fault::SlowFlush));
            self.step_down(step, StepDown::SlowFlush);
        }
    }
}
