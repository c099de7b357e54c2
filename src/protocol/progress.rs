//! How the sequencer sends its log to each replica, at that replica's own pace.

use alloc::{collections::VecDeque, sync::Arc, vec::Vec};

use serde::{Deserialize, Serialize};

use super::node::{Node, RoleState, Step};
use super::sequencer::Sequencer;
use super::{Effect, Entry, Index, Log, LogSlice, Message, NodeId, NodeSet};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The last entry sent.
    sent: Index,
    /// The last index and the weight of each batch that is not acknowledged.
    in_flight: VecDeque<(Index, usize)>,
    /// The weight of `in_flight`, which on a long link holds thousands of batches.
    weight: usize,
    /// Where the last resend began, until the next heartbeat or an `Ack` beyond it. Every batch
    /// that was in flight is rejected too, and heeding those could undo the resend for ever.
    heeded_hint: Option<Index>,
    loading: bool,
}

impl Progress {
    pub(super) fn after(sent: Index) -> Self {
        Self { sent, in_flight: VecDeque::new(), weight: 0, heeded_hint: None, loading: false }
    }

    pub(super) fn acknowledged(&mut self, index: Index) {
        self.sent = self.sent.max(index);
        self.heeded_hint.take_if(|hint| index > *hint);
        while let Some((_, weight)) = self.in_flight.pop_front_if(|&mut (last, _)| last <= index) {
            self.weight -= weight;
        }
    }

    fn wants_entries(&self, log: &Log, window: usize) -> bool {
        (log.base().index..log.last().index).contains(&self.sent)
            && !self.loading
            && self.weight < window
    }
}

impl Sequencer {
    /// The first replica that passes `test`, and all that were sent as much: they share a message.
    fn group(&self, test: impl Fn(NodeId, &Progress) -> bool) -> Option<(Index, NodeSet)> {
        let passing = self.replicas.iter().filter(|&(&id, replica)| test(id, &replica.progress));
        let sent = passing.clone().next()?.1.progress.sent;
        let level = passing.filter(|(_, replica)| replica.progress.sent == sent);
        Some((sent, level.map(|(&id, _)| id).collect()))
    }
}

impl Node {
    /// `entries`, which follow `after`, unless the log no longer reaches back that far.
    pub(super) fn slice(&self, after: Index, entries: Arc<[Entry]>) -> Option<LogSlice> {
        Some(LogSlice { previous: self.log.txid(after)?, entries, commit: self.commit })
    }

    /// Does not wait for the sequencer's own flush: its `Ack` is one of those that a commit needs.
    pub(super) fn replicate(&mut self, step: &mut Step) {
        let limits = step.settings.limits;
        while let Some(sequencer) = self.as_sequencer()
            && let Some((sent, to)) =
                sequencer.group(|_, progress| progress.wants_entries(&self.log, limits.window))
        {
            if self.is_cached_after(sent) {
                self.send_entries(step, to, sent, self.log.batch(sent + 1, limits.batch));
            } else {
                for peer in to.iter() {
                    // A load waits behind a flush. With less than the window, the replica would
                    // gain less in that time than the log grows, and never catch up.
                    let progress = self.progress_mut(peer);
                    progress.loading = true;
                    let room = limits.window - progress.weight;
                    self.load_after(step, peer, sent, room.max(limits.batch));
                }
            }
        }
    }

    pub(super) fn is_cached_after(&self, index: Index) -> bool {
        index + 1 >= self.log.first_cached()
    }

    pub(super) fn load_after(&self, step: &mut Step, peer: NodeId, after: Index, weight: usize) {
        step.emit(Effect::Load { peer, first: after + 1, last: self.log.applied(), weight });
    }

    pub(super) fn on_loaded(
        &mut self,
        step: &mut Step,
        peer: NodeId,
        first: Index,
        entries: Vec<Entry>,
    ) {
        let (after, limit) = (first.saturating_sub(1), step.settings.limits.batch);
        let Some(replica) = self.replica_mut(peer) else {
            return self.send_copy(step, peer, after, Entry::batch(&entries, limit));
        };
        replica.progress.loading = false;
        if replica.progress.sent != after {
            return;
        }
        let mut done = 0;
        while done < entries.len() {
            let batch = Entry::batch(&entries[done..], limit);
            let previous = after + done as u64;
            done += batch.len();
            self.send_entries(step, NodeSet::of(peer), previous, batch);
        }
    }

    fn send_entries(&mut self, step: &mut Step, to: NodeSet, after: Index, entries: Arc<[Entry]>) {
        let last = after + entries.len() as u64;
        let weight = entries.iter().map(Entry::weight).sum();
        let Some(slice) = self.slice(after, entries) else {
            return;
        };
        step.send(to, Message::Sync { term: self.term(), slice });
        for peer in to.iter() {
            let progress = self.progress_mut(peer);
            progress.sent = last;
            progress.in_flight.push_back((last, weight));
            progress.weight += weight;
        }
    }

    /// A heartbeat names the last entry sent, so a replica that missed any rejects it.
    pub(super) fn send_heartbeats(&mut self, step: &mut Step) {
        let term = self.term();
        let mut served = NodeSet::EMPTY;
        while let Some(sequencer) = self.as_sequencer()
            && let Some((sent, to)) = sequencer.group(|id, _| !served.contains(id))
        {
            let heartbeat = match self.slice(sent, Arc::new([])) {
                Some(slice) => Message::Sync { term, slice },
                None => Message::Offer { term, base: self.log.base() },
            };
            step.send(to, heartbeat);
            served = served.union(to);
        }
        for peer in served.iter() {
            self.progress_mut(peer).heeded_hint = None;
        }
    }

    /// Whether all that `message` does is to ask for entries. Drop it while those sent before are
    /// waiting for the link, or each would queue them once more. It is repeated for as long as needed.
    pub fn only_asks_for_entries(&self, message: &Message) -> bool {
        match message {
            Message::Reject { term, .. } => *term == self.term(),
            Message::Fetch { .. } => true,
            _ => false,
        }
    }

    pub(super) fn on_reject(&mut self, from: NodeId, hint: Index) {
        let RoleState::Sequencer(sequencer) = &mut self.role_state else {
            return;
        };
        let Some(replica) = sequencer.replicas.get_mut(&from) else {
            return;
        };
        let progress = &mut replica.progress;
        if progress.heeded_hint.is_none_or(|heeded| hint < heeded) {
            progress.heeded_hint = Some(hint);
            // A replica that has committed past this log's end needs a committed entry as proof.
            progress.sent = if hint > self.log.last().index { self.commit } else { hint };
            progress.in_flight.clear();
            progress.weight = 0;
        }
    }

    fn progress_mut(&mut self, peer: NodeId) -> &mut Progress {
        &mut self.replica_mut(peer).expect("only the sequencer tracks progress").progress
    }
}
