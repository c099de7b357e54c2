//! Sends a peer the outputs or the snapshot that it asks for, as fast as its link takes them.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::downloads::WINDOW;
use super::{PeerMessage, Piece};
use crate::protocol::{Index, NodeId, NodeSet};
use crate::server::state::State;
use crate::server::{ArchiveJob, Context};
use crate::service::{MAX_MESSAGE, Page, Position, Selection, TailEnd};
use crate::wire::{Class, Peer};

/// The most by which a piece's message is longer than its limit.
const OVERRUN: usize = MAX_MESSAGE + 1024;

#[derive(Debug, Default)]
pub struct Uploads {
    by_peer: BTreeMap<NodeId, Upload>,
    /// One read for each peer at a time bounds the archive's queue.
    reading: NodeSet,
}

#[derive(Debug)]
struct Upload {
    next: Piece,
    /// The next piece was asked for by name, and is answered even if it is empty.
    is_first: bool,
    credit: u32,
    through: Index,
}

impl Uploads {
    pub(super) fn begin(&mut self, peer: NodeId, next: Piece) {
        self.by_peer.insert(peer, Upload { next, is_first: true, credit: 1, through: Index::ZERO });
    }

    pub(super) fn extend(&mut self, peer: NodeId, count: u32, through: Index) {
        if let Some(upload) = self.by_peer.get_mut(&peer) {
            (upload.credit, upload.through) =
                (upload.credit.saturating_add(count).min(WINDOW), through);
        }
    }

    pub(super) fn end(&mut self, peer: NodeId) {
        self.by_peer.remove(&peer);
    }

    pub(super) fn end_turn(&mut self, cx: &mut Context, state: &State) {
        if state.refusal().is_some() {
            self.by_peer.clear();
        }
        let limit = cx.setup().chunk;
        for peer in self.by_peer.keys().copied().collect::<NodeSet>().iter() {
            while let Some(piece) = self.next_piece(cx, state, peer) {
                if let Piece::Outputs(after) = piece
                    && let Some(page) = state.outputs().read(after, limit)
                {
                    self.send_outputs(cx, state, peer, after, Ok(page));
                } else {
                    self.reading = self.reading.with(peer);
                    cx.submit(ArchiveJob::ReadForPeer { peer, piece, limit });
                }
            }
        }
    }

    fn next_piece(&self, cx: &Context, state: &State, peer: NodeId) -> Option<Piece> {
        let upload = self.by_peer.get(&peer).filter(|it| it.credit > 0)?;
        let is_wanted = match upload.next {
            Piece::Outputs(_) if state.withholds_outputs(cx) => false,
            Piece::Outputs(after) => {
                let end = Position::end_of(upload.through.min(state.outputs().through()));
                upload.is_first || after < end
            }
            Piece::Chunk { .. } => true,
        };
        let has_room =
            cx.environment().room(Peer::Node(peer), Class::Bulk) >= cx.setup().chunk + OVERRUN;
        (is_wanted && has_room && !self.reading.contains(peer)).then_some(upload.next)
    }

    pub fn on_outputs_read(
        &mut self,
        cx: &mut Context,
        state: &State,
        peer: NodeId,
        after: Position,
        page: Result<Page, TailEnd>,
    ) {
        self.reading = self.reading.without(peer);
        self.send_outputs(cx, state, peer, after, page);
    }

    fn send_outputs(
        &mut self,
        cx: &mut Context,
        state: &State,
        peer: NodeId,
        after: Position,
        page: Result<Page, TailEnd>,
    ) {
        let reached = page.as_ref().ok().map(|page| page.reached).filter(|&it| it > after);
        if self.advance(peer, Piece::Outputs(after), reached.map(Piece::Outputs)) {
            let snapshot = state.snapshots().newest();
            let has_labels = !cx.environment().released().contains(peer);
            let page = page.map(|page| page.select(&Selection { topics: None, has_labels }));
            cx.tell(peer, &PeerMessage::Outputs { after, page, snapshot });
        }
    }

    pub fn on_chunk_read(
        &mut self,
        cx: &mut Context,
        peer: NodeId,
        (index, offset): (Index, u64),
        chunk: Option<(Bytes, u64)>,
    ) {
        self.reading = self.reading.without(peer);
        let end = chunk.as_ref().map(|(bytes, size)| (offset + bytes.len() as u64, *size));
        let next =
            end.filter(|(end, size)| end < size).map(|(offset, _)| Piece::Chunk { index, offset });
        if self.advance(peer, Piece::Chunk { index, offset }, next) {
            cx.tell(peer, &PeerMessage::Chunk { index, offset, chunk });
        }
    }

    /// Whether `piece` is still the one to send.
    fn advance(&mut self, peer: NodeId, piece: Piece, next: Option<Piece>) -> bool {
        let Some(upload) = self.by_peer.get_mut(&peer).filter(|it| it.next == piece) else {
            return false;
        };
        match next {
            Some(next) => {
                (upload.next, upload.is_first) = (next, false);
                upload.credit = upload.credit.saturating_sub(1);
            }
            None => self.end(peer),
        }
        true
    }
}
