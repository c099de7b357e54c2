//! The node's side of its links to other nodes.

mod assembler;
mod downloads;
mod lineage;
mod links;
mod message;
mod relay;
mod uploads;

use std::time::Duration;

use bytes::Bytes;

pub use self::downloads::Downloads;
pub use self::message::{PeerMessage, Piece};
pub use self::uploads::Uploads;

use self::lineage::Forks;
use self::links::Links;
use self::relay::Relay;
use super::disk::Disk;
use super::state::State;
use super::{Context, Error};
use crate::protocol::{Credential, Index, Message, NodeId, NodeSet, Term};
use crate::service::Condition;
use crate::wire::codec;

pub struct Peers {
    links: Links,
    forks: Forks,
    relay: Relay,
    downloads: Downloads,
    uploads: Uploads,
    unreadable: u64,
}

impl Peers {
    /// No earlier run of the node may have had `random`, whatever its disk has forgotten.
    pub fn new(random: u64) -> Self {
        let (forks, relay, downloads, uploads, unreadable) = Default::default();
        Self { links: Links::new(random), forks, relay, downloads, uploads, unreadable }
    }

    pub fn inquire_if_in_doubt(&mut self, cx: &mut Context) {
        self.links.inquire_if_in_doubt(cx);
    }

    pub fn on_opened(&mut self, cx: &mut Context, state: &State, peer: NodeId) {
        self.links.on_opened(cx, peer);
        let is_offered = cx.is_sequencer();
        lineage::tell(cx, state.coordination().history(), peer, is_offered);
    }

    pub fn on_closed(&mut self, peer: NodeId) {
        self.uploads.end(peer);
    }

    /// Sends one of the core's messages.
    pub fn send(&mut self, cx: &mut Context, state: &State, to: NodeSet, message: Message) {
        lineage::tell_before(cx, state.coordination().history(), &message, to);
        links::send(cx, to, message);
    }

    pub fn on_message(
        &mut self,
        cx: &mut Context,
        state: &mut State,
        disk: &mut Disk,
        from: NodeId,
        bytes: &Bytes,
    ) -> Result<(), Error> {
        if let Ok(envelope) = codec::decode_envelope(bytes)
            && envelope.from == from
        {
            self.links.on_envelope(cx, envelope, disk.is_exhausted());
            return Ok(());
        }
        let Some(message) = PeerMessage::decode(bytes) else {
            self.unreadable += 1;
            return Ok(());
        };
        let history = state.coordination().history();
        if matches!(message, PeerMessage::WantOutputs { .. }) {
            lineage::tell(cx, history, from, true);
        }
        match message {
            PeerMessage::Reminder { term, acked } => self.on_reminder(cx, (term, acked)),
            PeerMessage::Lineage(lineage) => self.forks.on_lineage(cx, history, from, lineage),
            _ if self.forks.contains(from) => {}
            PeerMessage::Testimony(it) => state.divergence_mut().on_testimony(cx, from, it),
            PeerMessage::Claim(claim) => state.divergence_mut().on_claim(cx, from, claim),
            PeerMessage::App(report) => state.on_report(cx, from, report),
            PeerMessage::WantOutputs { after } => self.uploads.begin(from, Piece::Outputs(after)),
            PeerMessage::WantChunk { index, offset } => {
                self.uploads.begin(from, Piece::Chunk { index, offset });
            }
            PeerMessage::WantNext { count, through } => self.uploads.extend(from, count, through),
            PeerMessage::Outputs { after, page, snapshot } => {
                self.downloads.on_outputs(cx, state, (from, after), page, snapshot);
            }
            PeerMessage::Chunk { index, offset, chunk } => {
                self.downloads.on_chunk(cx, state, from, (index, offset), chunk);
            }
            PeerMessage::ShortOfSpace(is_short) => disk.on_peer_space(cx, from, is_short),
            PeerMessage::Disowned { as_of, impostor } => links::on_disowned(cx, as_of, impostor)?,
        }
        Ok(())
    }

    /// What a peer, or a client's receipt, remembers this node to have promised.
    pub fn on_reminder(&mut self, cx: &mut Context, promised: (Term, Index)) {
        self.links.on_reminder(cx, promised);
    }

    pub fn on_relayed(&mut self, cx: &mut Context, from: NodeId, credential: Option<Credential>) {
        self.relay.on_relayed(cx, from, credential);
    }

    pub fn relay_into_round(&mut self, cx: &mut Context) {
        self.relay.relay_into_round(cx);
    }

    pub fn end_turn(&mut self, cx: &mut Context, state: &mut State, disk: &Disk) {
        self.relay.keep_credential(cx);
        self.links.follow_roster(cx);
        self.downloads.end_turn(cx, state, disk);
        self.uploads.end_turn(cx, state);
    }

    pub fn downloads(&mut self) -> &mut Downloads {
        &mut self.downloads
    }

    pub fn uploads(&mut self) -> &mut Uploads {
        &mut self.uploads
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.downloads.deadline()
    }

    pub fn credential(&self) -> Option<Credential> {
        self.relay.credential()
    }

    pub fn impostors(&self) -> NodeSet {
        self.links.impostors()
    }

    pub fn unreadable(&self) -> u64 {
        self.unreadable
    }

    pub fn conditions(&self, cx: &Context) -> impl Iterator<Item = Condition> + use<> {
        lineage::conditions(cx)
    }
}
