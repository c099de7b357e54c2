//! Messages from other nodes: the core's envelopes, and what drivers say among themselves.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::audit::{Claim, Testimony};
use super::losses::Lineage;
use super::{ArchiveJob, Driver, Error, Job, Reader, World};
use crate::protocol::{Envelope, Index, Input, Message, NodeId, NodeSet, Roster, Term, Txid};
use crate::service::{Page, Position, TailEnd};
use crate::wire::{Peer, codec};

/// The first byte of a [`Note`].
const NOTE_TAG: u8 = codec::ENVELOPE_TAG + 1;

/// None of these decides anything in the protocol, and any may be lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Note {
    WantOutputs {
        after: Position,
    },
    /// `snapshot` is the index of the sender's newest.
    Outputs {
        after: Position,
        page: Result<Page, TailEnd>,
        snapshot: Index,
    },
    WantChunk {
        index: Index,
        offset: u64,
    },
    /// The bytes, and the whole snapshot's size; None if it is no longer stored.
    Chunk {
        index: Index,
        offset: u64,
        chunk: Option<(Bytes, u64)>,
    },
    ShortOfSpace(bool),
    /// By the committed log up to `as_of`, the receiver is no member, or not with that data folder.
    Disowned {
        as_of: Txid,
        impostor: Option<String>,
    },
    Claim(Claim),
    Testimony(Testimony),
    /// What the sender remembers of the receiver.
    Reminder {
        term: Term,
        acked: Index,
    },
    Lineage(Lineage),
}

#[derive(Debug, Default)]
pub(super) struct Peers {
    pub(super) linked: NodeSet,
    /// Those that have committed another history. Their results and snapshots are of no use here.
    pub(super) forked: NodeSet,
    /// Those that are short of space, and when each last said so.
    pub(super) short: BTreeMap<NodeId, Duration>,
    /// Those for whom the journal is being read.
    pub(super) loading: NodeSet,
    /// Those for whom the archive is being read.
    serving: NodeSet,
    /// Those that it has told to stop for having another data folder, and not heard from since.
    pub(super) impostors: NodeSet,
    pub(super) unreadable: u64,
}

impl<W: World> Driver<W> {
    pub(super) fn on_peer_opened(&mut self, node: NodeId) {
        self.peers.linked = self.peers.linked.with(node);
        self.remind(node);
        self.tell_lineage(node, self.is_sequencer());
        self.peers.impostors = self.peers.impostors.without(node);
        self.greet_for_audit(node);
        self.hasten_heartbeat();
        if self.space.is_short {
            self.tell(node, &Note::ShortOfSpace(true));
        }
    }

    pub(super) fn on_peer_closed(&mut self, node: NodeId) {
        self.peers.linked = self.peers.linked.without(node);
        self.peers.short.remove(&node);
    }

    /// A frozen node's results are of another history, and say nothing of its peers'.
    pub(super) fn tell(&mut self, node: NodeId, note: &Note) {
        if !self.node.is_frozen() {
            self.world.send(Peer::Node(node), codec::encode(&(NOTE_TAG, note)));
        }
    }

    pub(super) fn on_peer_message(&mut self, from: NodeId, message: &Bytes) -> Result<(), Error> {
        if let Ok(envelope) = codec::decode_envelope(message)
            && envelope.from == from
        {
            self.on_envelope(envelope)
        } else if let Ok((NOTE_TAG, note)) = codec::decode(message) {
            self.on_note(from, note)
        } else {
            self.peers.unreadable += 1;
            Ok(())
        }
    }

    fn on_envelope(&mut self, envelope: Envelope) -> Result<(), Error> {
        match &envelope.message {
            // To the sequencer this is loss, and it goes on without this node.
            Message::Sync { slice, .. } if self.is_choked() && !slice.entries.is_empty() => {
                return Ok(());
            }
            Message::Credential { .. } | Message::Reject { .. } | Message::Inquire { .. } => {
                self.disown_if_stranger(&envelope)
            }
            _ => {}
        }
        self.step(Input::Message(envelope))
    }

    /// The core ignores such a node, which would otherwise never learn why.
    fn disown_if_stranger(&mut self, &Envelope { from, incarnation, .. }: &Envelope) {
        let is_stranger = |roster: &Roster| {
            !roster.is_founding()
                && (roster.member(from).is_none() || roster.is_impostor(from, incarnation))
        };
        let applied = self.node.log().checkpoint();
        // A node that has lost entries may have lost the one that admitted the sender.
        let is_whole = self.node.ballot().lost.is_none();
        if is_whole && is_stranger(&applied.roster) && is_stranger(self.node.roster()) {
            let impostor = applied.roster.member(from).map(|member| member.name.clone());
            if impostor.is_some() {
                self.peers.impostors = self.peers.impostors.with(from);
            }
            self.tell(from, &Note::Disowned { as_of: applied.last, impostor });
        }
    }

    fn on_note(&mut self, from: NodeId, note: Note) -> Result<(), Error> {
        if matches!(note, Note::WantOutputs { .. }) {
            self.tell_lineage(from, true);
        }
        let limit = self.setup.chunk;
        match note {
            Note::Reminder { term, acked } => self.on_reminder(term, acked)?,
            Note::Lineage(lineage) => self.on_lineage(from, lineage)?,
            _ if self.peers.forked.contains(from) => {}
            Note::Testimony(testimony) => self.on_testimony(from, testimony),
            Note::WantOutputs { .. } if self.withholds_outputs() => {}
            Note::Claim(claim) => self.on_claim(from, claim),
            Note::WantOutputs { .. } | Note::WantChunk { .. } if self.audit.outvoted.is_some() => {}
            Note::WantOutputs { after } => match self.applier.recent.read(after, limit) {
                Some(page) => self.tell_outputs(from, after, Ok(page)),
                None => {
                    let reader = Reader::Peer { node: from, after };
                    self.serve(from, ArchiveJob::Read { reader, after: Some(after), limit });
                }
            },
            Note::WantChunk { index, offset } => {
                self.serve(from, ArchiveJob::ReadChunk { peer: from, index, offset, limit });
            }
            Note::Outputs { after, page, snapshot } => self.on_outputs(from, after, page, snapshot),
            Note::Chunk { index, offset, chunk } => self.on_chunk(from, index, offset, chunk),
            Note::ShortOfSpace(true) => drop(self.peers.short.insert(from, self.clock.now)),
            Note::ShortOfSpace(false) => drop(self.peers.short.remove(&from)),
            // A sender that is behind may simply not have heard of this node's admission.
            Note::Disowned { as_of, impostor: None } if as_of <= self.furthest_held() => {}
            // Nor can a newcomer in doubt, whose own log lacks its admission, tell who is behind.
            Note::Disowned { impostor: None, .. } if self.is_unadmitted_and_in_doubt() => {}
            Note::Disowned { impostor, .. } => {
                return Err(impostor.map_or(Error::Removed, Error::Impostor));
            }
        }
        Ok(())
    }

    /// Damage may have cut the log back to before this node's admission.
    fn furthest_held(&self) -> Txid {
        let lost = self.node.ballot().lost.filter(|_| !self.node.is_in_doubt());
        self.node.log().last().max(lost.unwrap_or_default())
    }

    fn is_unadmitted_and_in_doubt(&self) -> bool {
        self.node.is_in_doubt() && self.node.roster().member(self.node.id()).is_none()
    }

    /// One read for each peer at a time bounds the archive's queue.
    fn serve(&mut self, peer: NodeId, job: ArchiveJob) {
        if !self.peers.serving.contains(peer) {
            self.peers.serving = self.peers.serving.with(peer);
            self.world.submit(Job::Archive(job));
        }
    }

    pub(super) fn send_outputs(
        &mut self,
        to: NodeId,
        after: Position,
        page: Result<Page, TailEnd>,
    ) {
        self.peers.serving = self.peers.serving.without(to);
        self.tell_outputs(to, after, page);
    }

    fn tell_outputs(&mut self, to: NodeId, after: Position, page: Result<Page, TailEnd>) {
        self.tell(to, &Note::Outputs { after, page, snapshot: self.snapshots.newest });
    }

    pub(super) fn send_chunk(
        &mut self,
        to: NodeId,
        index: Index,
        offset: u64,
        chunk: Option<(Bytes, u64)>,
    ) {
        self.peers.serving = self.peers.serving.without(to);
        self.tell(to, &Note::Chunk { index, offset, chunk });
    }
}
