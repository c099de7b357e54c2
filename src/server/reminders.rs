//! Tells the core what others remember of this node, which a disk that went back in time may not.

use super::peers::Note;
use super::{Driver, Error, World};
use crate::protocol::{Index, Input, Message, NodeId, NodeSet, Term};

/// Numbers that no earlier run of the node has used, whatever its disk has forgotten.
#[derive(Debug)]
pub(super) struct Nonces(u64);

impl Nonces {
    pub(super) fn after(random: u64) -> Self {
        Self(random)
    }

    fn draw(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(1);
        self.0
    }
}

impl<W: World> Driver<W> {
    pub(super) fn inquire_if_in_doubt(&mut self) -> Result<(), Error> {
        if !self.node.is_in_doubt() {
            return Ok(());
        }
        let nonce = self.nonces.draw();
        self.step(Input::Doubt { nonce })
    }

    pub(super) fn on_reminder(&mut self, term: Term, acked: Index) -> Result<(), Error> {
        let nonce = self.nonces.draw();
        self.step(Input::Reminded { term, acked, nonce })
    }

    pub(super) fn remind(&mut self, peer: NodeId) {
        if let Some((term, acked)) = self.node.recollection_of(peer) {
            self.tell(peer, &Note::Reminder { term, acked });
        }
    }

    /// What waits for a link goes ahead of what is said when it opens, so each call to an election
    /// has a reminder of its own in front.
    pub(super) fn remind_before(&mut self, message: &Message, peers: NodeSet) {
        if matches!(message, Message::Credential { .. } | Message::Handover { .. }) {
            peers.iter().for_each(|peer| self.remind(peer));
        }
    }
}
