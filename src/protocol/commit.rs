//! The commit rule, and what follows from a commit.

use super::node::{Node, Step};
use super::{Effect, Incarnation, Index, Message, NodeId, NodeSet, Role};

impl Node {
    /// Kept by any node, since an `Ack` can overtake the roster that makes it the processor.
    pub(super) fn on_ack(
        &mut self,
        step: &mut Step,
        from: NodeId,
        incarnation: Incarnation,
        index: Index,
        aside: bool,
    ) {
        // It would vouch in advance for entries that the sequencer has yet to append.
        if self.role() == Role::Sequencer && index > self.log.last().index {
            return;
        }
        // The next roster records the folder that answered first.
        let first = self.health_mut(from).and_then(|health| health.unrecorded);
        if first.is_some_and(|first| first != incarnation) {
            return;
        }
        if index > self.acknowledged_by(from) {
            self.acks.insert(from, index);
        }
        self.on_replica_heard(step, from, incarnation, index, aside);
    }

    /// The highest index that `node` has acknowledged to this one in this term.
    pub fn acknowledged_by(&self, node: NodeId) -> Index {
        self.acks.get(&node).copied().unwrap_or(Index::ZERO)
    }

    /// The highest entry of this term that all of the `in_sync` in force there have acknowledged.
    ///
    /// A majority is not enough, as it could all be in one site and be lost with it. An entry of
    /// an earlier term could still be replaced, so it commits only with a later one. Protects
    /// `all-ack-before-commit`, `site-durable` and `agreement`.
    fn committable(&self) -> Option<Index> {
        let mut end = self.log.last().index;
        for (start, roster) in self.log.rosters().iter().rev() {
            let slowest = roster.in_sync.iter().map(|node| self.acknowledged_by(node)).min()?;
            let index = slowest.min(end);
            if index >= *start {
                return self.log.is_of_term(index, self.term()).then_some(index);
            }
            end = *start - 1;
        }
        None
    }

    /// The sequencer applies the rule too, in case the processor is cut off from a replica.
    pub(super) fn advance_commit(&mut self, step: &mut Step) {
        let audience = if !self.may_promise() {
            return;
        } else if self.is_processor() {
            self.roster().everyone()
        } else if self.role() == Role::Sequencer {
            NodeSet::of(self.roster().processor)
        } else {
            return;
        };
        if let Some(index) = self.committable().filter(|&index| index > self.commit) {
            self.commit = index;
            step.send(audience.without(self.id), Message::Commit { term: self.term(), index });
        }
    }

    /// The processor passes on a commit that the sequencer made first, or the rest would wait for
    /// the next heartbeat.
    pub(super) fn on_commit(&mut self, step: &mut Step, from: NodeId, index: Index) {
        let before = self.commit;
        self.take_commit(index);
        if self.is_processor() && self.commit > before {
            let rest = self.roster().everyone().without(self.id).without(from);
            step.send(rest, Message::Commit { term: self.term(), index: self.commit });
        }
    }

    /// Beyond `matched` the log may hold another term's entries, which did not commit.
    pub(super) fn take_commit(&mut self, index: Index) {
        self.commit = self.commit.max(index.min(self.matched));
    }

    /// Only what is on this node's disk is applied, so a snapshot never runs ahead of the log.
    pub(super) fn apply(&mut self, step: &mut Step) {
        let first = self.log.applied() + 1;
        let through = self.commit.min(self.flushed());
        if through < first {
            return;
        }
        let entries = self.log.apply(through, step.settings.limits.cache);
        step.emit(Effect::Apply { first, entries });
    }
}
