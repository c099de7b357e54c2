//! Carries the core's messages, with what a peer must know first: what others remember of it, and
//! whether it is still a member.

use std::sync::Arc;

use super::PeerMessage;
use crate::protocol::{Envelope, Index, Input, Message, NodeId, NodeSet, Roster, Term, Txid};
use crate::server::{Context, Error, Setup};
use crate::wire::{Class, Peer, codec};

pub(super) struct Links {
    nonce: u64,
    /// The roster whose members the environment keeps links to.
    roster: Option<Arc<Roster>>,
    /// Those that it has told to stop for having another data folder, and not heard from since.
    impostors: NodeSet,
}

impl Links {
    pub(super) fn new(nonce: u64) -> Self {
        Self { nonce, roster: None, impostors: NodeSet::EMPTY }
    }

    pub(super) fn follow_roster(&mut self, cx: &mut Context) {
        if !self.roster.as_ref().is_some_and(|told| Arc::ptr_eq(told, cx.node().roster())) {
            let roster = self.roster.insert(cx.node().roster().clone());
            cx.environment_mut().set_members(roster);
        }
    }

    pub(super) fn on_opened(&mut self, cx: &mut Context, peer: NodeId) {
        self.impostors = self.impostors.without(peer);
        remind(cx, peer);
    }

    pub(super) fn on_envelope(&mut self, cx: &mut Context, envelope: Envelope, is_disk_full: bool) {
        match &envelope.message {
            // To the sequencer this is loss, and it goes on without this node.
            Message::Sync { slice, .. } if is_disk_full && !slice.entries.is_empty() => return,
            Message::LogEnd { .. } => return cx.on_log_end(&envelope),
            Message::Credential { .. } | Message::Reject { .. } | Message::Inquire { .. } => {
                self.disown_if_stranger(cx, &envelope)
            }
            _ => {}
        }
        let would_queue_twice = cx.node().only_asks_for_entries(&envelope.message)
            && cx.environment().is_backlogged(envelope.from);
        if !would_queue_twice {
            cx.step(Input::Message(envelope));
        }
    }

    /// The core ignores such a node, which would otherwise never learn why.
    fn disown_if_stranger(&mut self, cx: &mut Context, envelope: &Envelope) {
        let Envelope { from, incarnation, .. } = *envelope;
        let is_stranger = |roster: &Roster| {
            !roster.is_founding()
                && (roster.member(from).is_none() || roster.is_impostor(from, incarnation))
        };
        let applied = cx.log().checkpoint();
        // A node that has lost entries may have lost the one that admitted the sender.
        let is_whole = cx.node().ballot().lost.is_none();
        if is_whole && is_stranger(&applied.roster) && is_stranger(cx.node().roster()) {
            let impostor = applied.roster.member(from).map(|member| member.name.clone());
            if impostor.is_some() {
                self.impostors = self.impostors.with(from);
            }
            cx.tell(from, &PeerMessage::Disowned { as_of: applied.last, impostor });
        }
    }

    pub(super) fn inquire_if_in_doubt(&mut self, cx: &mut Context) {
        if cx.node().is_in_doubt() {
            cx.step(Input::Doubt { nonce: self.draw_nonce() });
        }
    }

    pub(super) fn on_reminder(&mut self, cx: &mut Context, (term, acked): (Term, Index)) {
        cx.step(Input::Reminded { term, acked, nonce: self.draw_nonce() });
    }

    fn draw_nonce(&mut self) -> u64 {
        self.nonce = self.nonce.wrapping_add(1);
        self.nonce
    }

    pub(super) fn impostors(&self) -> NodeSet {
        self.impostors
    }
}

pub(super) fn send(cx: &mut Context, to: NodeSet, message: Message) {
    // What waits for a link goes ahead of what is said when it opens, so each call to an election,
    // and each question of a read, has a reminder of its own in front.
    if matches!(message, Message::Credential { .. } | Message::Handover { .. }) {
        to.iter().for_each(|peer| remind(cx, peer));
    } else if matches!(message, Message::Probe { .. }) {
        to.minus(cx.linked()).iter().for_each(|peer| remind(cx, peer));
    }
    let (class, Setup { id: from, incarnation, .. }) = (class_of(&message), cx.setup());
    let envelope = Envelope { from: *from, incarnation: *incarnation, message };
    let bytes = codec::encode_envelope(&envelope);
    for peer in to.iter() {
        if cx.node().may_linger(&cx.setup().settings, peer, &envelope.message) {
            cx.environment_mut().send_lingering(peer, bytes.clone());
        } else {
            cx.environment_mut().send(Peer::Node(peer), class, bytes.clone());
        }
    }
}

/// A heartbeat names the last entry sent, and would be rejected if it passed that.
fn class_of(message: &Message) -> Class {
    match message {
        Message::Sync { .. } | Message::Copy { .. } => Class::Replication,
        _ => Class::Control,
    }
}

fn remind(cx: &mut Context, peer: NodeId) {
    if let Some((term, acked)) = cx.node().recollection_of(peer) {
        cx.tell(peer, &PeerMessage::Reminder { term, acked });
    }
}

pub(super) fn on_disowned(
    cx: &Context,
    as_of: Txid,
    impostor: Option<String>,
) -> Result<(), Error> {
    let node = cx.node();
    // Damage may have cut the log back to before this node's admission.
    let lost = node.ballot().lost.filter(|_| !node.is_in_doubt());
    match impostor {
        Some(name) => Err(Error::Impostor(name)),
        // A sender that is behind may simply not have heard of this node's admission.
        None if as_of <= node.log().last().max(lost.unwrap_or_default()) => Ok(()),
        // Nor can a newcomer in doubt, whose own log lacks its admission, tell who is behind.
        None if node.is_in_doubt() && node.roster().member(node.id()).is_none() => Ok(()),
        None => Err(Error::Removed),
    }
}
