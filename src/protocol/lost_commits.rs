//! Noticing that a peer's history lacks what this node has committed, and keeping this copy.
//!
//! No rule can cause that: it takes disks that forgot, where nothing showed it. Only proof counts,
//! since a stale sequencer's uncommitted entries may differ from committed ones harmlessly.

use super::node::{Node, RoleState, Step};
use super::pre_election::Contact;
use super::{Event, Index, LogSlice, Message, NodeId, StepDown, Term, Txid};

impl LogSlice {
    /// The last entry that it names at or before `index`.
    fn txid_up_to(&self, index: Index) -> Option<Txid> {
        let count = index.0.checked_sub(self.previous.index.0)?.min(self.entries.len() as u64);
        let term = self.entries[..count as usize].last().map_or(self.previous.term, |it| it.term);
        Some(Txid { term, index: self.previous.index + count })
    }
}

impl Node {
    /// Whether it has seen proof that commits were lost. It then heeds no peer until it restarts.
    pub fn is_frozen(&self) -> bool {
        self.role_state == RoleState::Frozen
    }

    fn committed(&self) -> Txid {
        self.log.txid(self.commit).expect("a commit lies inside the log")
    }

    /// Whether no log can hold both `theirs` and all that this node has committed.
    pub fn contradicts(&self, theirs: Txid) -> bool {
        if theirs.index > self.commit {
            theirs.term < self.committed().term
        } else if theirs.index < self.log.base().index {
            theirs.term > self.log.base().term
        } else {
            !self.log.holds(theirs)
        }
    }

    /// The entry by which `message` proves that commits were lost, if it does.
    pub(super) fn proof_of_loss(&self, from: NodeId, message: &Message) -> Option<Txid> {
        let slice = match message {
            Message::Offer { base, .. } => return self.contradicts(*base).then_some(*base),
            Message::Sync { term, slice } if self.is_second_sequencer(from, *term) => {
                return Some(slice.previous);
            }
            Message::Sync { slice, .. } | Message::Copy { slice, .. } => slice,
            _ => return None,
        };
        // Logs that agree at one index agree before it, so one comparison is enough.
        let both = slice.commit.min(self.commit.max(slice.previous.index));
        let committed = slice.txid_up_to(both).filter(|&txid| self.contradicts(txid));
        committed.or_else(|| self.rewritten_in(slice))
    }

    /// Nodes that forgot a term can hold its election again. Its first sequencer is in every
    /// `in_sync` of that term.
    fn is_second_sequencer(&self, node: NodeId, term: Term) -> bool {
        !self.roster().in_sync.contains(node)
            && !self.roster().is_founding()
            && (self.committed().term, self.log.last().term) == (term, term)
    }

    /// An entry with the txid of a committed one, and other content.
    fn rewritten_in(&self, slice: &LogSlice) -> Option<Txid> {
        let txid = slice.txid_up_to(self.commit)?;
        let theirs = slice.entries[..(txid.index - slice.previous.index) as usize].last()?;
        let is_cached = txid.index >= self.log.first_cached();
        let ours = is_cached.then(|| self.log.entries_from(txid.index).next())??;
        (ours.term == theirs.term && ours != theirs).then_some(txid)
    }

    /// A snapshot names only its last entry, so one that lies past this node's commit proves
    /// nothing. Where each term began does.
    pub(super) fn on_lineage(
        &mut self,
        step: &mut Step,
        peer: NodeId,
        starts: &[Txid],
        commit: Index,
    ) {
        let index = commit.min(self.commit);
        let start = starts.iter().rfind(|start| start.index <= index);
        let shared = start.map(|start| Txid { term: start.term, index });
        let mut committed = starts.iter().copied().filter(|it| it.index <= commit).chain(shared);
        if let Some(theirs) = committed.find(|&txid| self.contradicts(txid)) {
            self.freeze(step, Some(peer), theirs);
        }
    }

    pub(super) fn freeze(&mut self, step: &mut Step, peer: Option<NodeId>, theirs: Txid) {
        self.withdraw(step, StepDown::CommitsLost);
        self.role_state = RoleState::Frozen;
        self.contact = Contact::Waiting;
        step.report(Event::CommitsLost { peer, theirs, committed: self.committed() });
    }
}
