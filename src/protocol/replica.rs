//! How a node takes the sequencer's entries, and acknowledges them.

use alloc::sync::Arc;

use super::entries::Run;
use super::node::{Node, RoleState, Step};
use super::pre_election::Contact;
use super::{
    Effect, Entry, Event, Fault, Index, Kind, Limits, LogSlice, Message, NodeId, NodeSet, Role,
    Settings, Timer, Txid,
};

impl Node {
    /// A deposed sequencer learns of the later term from the answer, and steps down.
    pub(super) fn on_stale(&self, step: &mut Step, from: NodeId, message: &Message) {
        if matches!(
            message,
            Message::Sync { .. } | Message::Offer { .. } | Message::KeepAlive { .. }
        ) {
            self.reject(step, from, self.commit);
        }
    }

    pub(super) fn on_sync(&mut self, step: &mut Step, sequencer: NodeId, slice: &LogSlice) {
        self.hear(step, sequencer);
        if self.is_swamped(step.settings.limits) {
            return;
        }
        if let Some(last) = self.accept(step, slice) {
            self.note_match(last);
            self.take_commit(slice.commit);
            if slice.entries.is_empty() {
                self.ask_for_more_in_doubt(step, sequencer);
            }
        } else {
            let last = self.log.last().index;
            let is_too_short = last < slice.previous.index;
            self.reject(step, sequencer, if is_too_short { last } else { self.commit });
        }
    }

    /// Each `Reject` and each new term opens a fresh window, so the sequencer's flow control alone
    /// would not bound the memory of a replica whose disk hangs.
    fn is_swamped(&self, limits: Limits) -> bool {
        self.is_flushing() && self.log.backlog() >= limits.backlog.saturating_add(limits.window)
    }

    pub(super) fn on_offer(&mut self, step: &mut Step, sequencer: NodeId, base: Txid) {
        self.hear(step, sequencer);
        if self.log.holds(base) {
            self.note_match(base.index);
            self.ask_for_more_in_doubt(step, sequencer);
        } else if base.index > self.commit {
            step.emit(Effect::FetchSnapshot(sequencer));
            // The sequencer may need it for a quorum, and should not step down meanwhile.
            self.owes_ack = true;
        } else {
            self.reject(step, sequencer, self.commit);
        }
    }

    /// The `Ack` waits for the disk as any does, so a replica whose disk hangs still falls silent.
    pub(super) fn on_keep_alive(&mut self, step: &mut Step, sequencer: NodeId) {
        self.hear(step, sequencer);
        self.owes_ack = true;
    }

    /// With no `Ack` its window would never open again, and it might never get the roster that says
    /// whom to ask. A `Reject` opens it, and promises nothing.
    fn ask_for_more_in_doubt(&self, step: &mut Step, sequencer: NodeId) {
        if self.is_in_doubt() {
            self.reject(step, sequencer, self.matched);
        }
    }

    fn hear(&mut self, step: &mut Step, sequencer: NodeId) {
        if self.role() != Role::Follower || self.role_state == RoleState::Refusing {
            self.role_state = RoleState::Follower;
        }
        if core::mem::replace(&mut self.contact, Contact::Heard) != Contact::Heard {
            self.await_grants(step);
        }
        self.last_sequencer = Some((self.term(), sequencer));
        step.set_timer(Timer::NoSequencer, step.settings.timeout);
    }

    fn reject(&self, step: &mut Step, sequencer: NodeId, hint: Index) {
        step.send(NodeSet::of(sequencer), Message::Reject { term: self.term(), hint });
    }

    fn note_match(&mut self, index: Index) {
        self.matched = self.matched.max(index);
        self.owes_ack = true;
    }

    /// Makes the log match `slice` and gives its last index, or refuses it whole.
    ///
    /// Entries already held are kept: a late copy of an old message must not undo a newer one.
    /// Protects `log-matching`.
    pub(super) fn accept(&mut self, step: &mut Step, slice: &LogSlice) -> Option<Index> {
        if !self.log.holds(slice.previous) {
            return None;
        }
        let numbered = (slice.previous.index + 1).onward().zip(slice.entries.iter());
        let held = numbered.take_while(|(index, entry)| self.log.is_of_term(*index, entry.term));
        let new = &slice.entries[held.count()..];
        let last = slice.previous.index + slice.entries.len() as u64;
        if !new.is_empty() {
            let kept = last - new.len() as u64;
            // A snapshot can bring commits from a later term than the sender's.
            if kept < self.commit {
                return None;
            }
            if kept < self.log.roster_start() {
                self.leave_roster();
            }
            self.log.cut_after(kept);
            self.flushing.cut_after(kept);
            // A peer's copy, unlike a `Sync`, can cut what matched this term's sequencer.
            if kept < self.matched {
                self.matched = kept;
                self.flushing.drop_acks();
            }
            self.append_shared(step, &slice.entries, slice.entries.len() - new.len());
            self.forget_loss_once_repaired();
        }
        Some(last)
    }

    /// Appends those of `batch` from `start` on. Its commands are not copied.
    fn append_shared(&mut self, step: &mut Step, batch: &Arc<[Entry]>, mut start: usize) {
        let is_command = |entry: &&Entry| matches!(entry.kind, Kind::Command(_));
        while start < batch.len() {
            let count = batch[start..].iter().take_while(is_command).count();
            match count {
                0 => self.append(step, batch[start].clone()),
                _ => self.log.append_run(Run { batch: batch.clone(), part: start..start + count }),
            }
            start += count.max(1);
        }
    }

    pub(super) fn append(&mut self, step: &mut Step, entry: Entry) {
        if let Kind::Roster(roster) = &entry.kind {
            self.leave_roster();
            // An `Ack` from before a newcomer's admission may be from the last holder of its number.
            let newcomers = roster.everyone().minus(self.roster().everyone());
            let before = self.log.last().index;
            self.acks.retain(|&node, &mut index| !newcomers.contains(node) || index > before);
            // Counted here, since a restart applies entries again but appends none again.
            if roster.dropped.contains(self.id) {
                step.report(Event::Fault(Fault::Dropped));
            }
        }
        self.log.append(entry);
    }

    /// The processor needs the `Ack` to commit, and the sequencer to resend and to know who lives.
    /// It names what is known to match, never simply the last entry, which may be an older term's.
    pub(super) fn acknowledge(&mut self) {
        if !core::mem::take(&mut self.owes_ack) || self.is_impostor() || !self.may_promise() {
            return;
        }
        let roster = self.roster();
        let processor = (!roster.is_founding()).then_some(roster.processor);
        let to = processor.into_iter().chain(self.sequencer()).collect();
        let ack = Message::Ack { term: self.term(), index: self.matched, aside: self.aside };
        self.send_after_flush(to, ack);
    }

    /// Whether `message` may wait a little for another to `peer` to travel with.
    ///
    /// No commit waits for an `Ack` to the sequencer. But a replica that is catching up, or has
    /// much in flight, is sent more only as it acknowledges, and one that stands aside must say so.
    pub fn may_linger(&self, settings: &Settings, peer: NodeId, message: &Message) -> bool {
        matches!(message, Message::Ack { aside: false, .. })
            && peer != self.roster().processor
            && self.roster().in_sync.contains(self.id)
            && self.log.backlog() < settings.limits.batch
    }
}
