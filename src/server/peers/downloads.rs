//! Copies from a peer what the journal cannot give: outputs, and snapshots.
//!
//! Many pieces are on their way at once, so distance costs little. Each that is stored earns the
//! peer another, so memory stays bounded.

use std::time::Duration;

use bytes::Bytes;

use super::PeerMessage;
use super::assembler::Assembler;
use crate::protocol::{Index, NodeId};
use crate::server::disk::Disk;
use crate::server::observe::logging;
use crate::server::state::{Outline, State};
use crate::server::{ArchiveJob, Context};
use crate::service::{Page, Position, TailEnd};

/// The pieces that may be on their way, or waiting for the disk.
pub(super) const WINDOW: u32 = 48;

/// How many T a peer may be silent. That doubles each time it is too short, as on a thin link.
const PATIENCE: u32 = 4;
const MOST_PATIENCE: u32 = 16;

/// How often a silent peer is asked again, if it has sent anything.
const RETRIES: u32 = 2;

#[derive(Debug, Default)]
pub struct Downloads {
    current: Option<Download>,
    /// The peer that was given up on last.
    failed: Option<NodeId>,
    /// The jobs that the archive has yet to finish.
    storing: u32,
}

#[derive(Debug)]
struct Download {
    peer: NodeId,
    goal: Goal,
    stage: Stage,
    /// The last entry whose outputs are wanted, as far as that is known.
    through: Index,
    /// The pieces that were asked for and have not come. None before the first.
    awaited: Option<u32>,
    /// A piece went missing, and has been asked for again.
    has_asked_again: bool,
    retries: u32,
    patience: u32,
    deadline: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Goal {
    /// The outputs and then the snapshot, for a core that is too far behind for the log.
    Restore,
    /// A snapshot to keep, in place of one that would hold up this node's application.
    Copy,
    /// The newest outputs, which damage took.
    Outputs,
    /// Older outputs, for a segment that is being rebuilt.
    Rebuild,
}

#[derive(Debug)]
enum Stage {
    Outputs(Assembler),
    Chunks {
        index: Index,
        offset: u64,
    },
    /// The disk has all of the snapshot, and is checking it.
    Verifying,
    /// The peer cannot give it, so the next is asked at the deadline. If the download just ended,
    /// the core would only ask the same peer again.
    Unserved,
}

impl Download {
    fn begin(cx: &mut Context, peer: NodeId, goal: Goal, stage: Stage, through: Index) -> Self {
        let (awaited, has_asked_again, retries, deadline) = Default::default();
        let mut it = Self {
            peer,
            goal,
            stage,
            through,
            awaited,
            has_asked_again,
            retries,
            patience: PATIENCE,
            deadline,
        };
        it.ask(cx);
        it
    }

    /// Starts the peer's stream afresh, with one piece.
    fn ask(&mut self, cx: &mut Context) {
        (self.awaited, self.deadline) = (None, cx.now() + cx.timeout() * self.patience);
        let want = match &self.stage {
            Stage::Outputs(pages) => PeerMessage::WantOutputs { after: pages.position() },
            &Stage::Chunks { index, offset } => PeerMessage::WantChunk { index, offset },
            Stage::Verifying | Stage::Unserved => return,
        };
        cx.tell(self.peer, &want);
    }

    fn on_piece(&mut self, cx: &Context) {
        self.awaited = Some(self.awaited.unwrap_or(0).saturating_sub(1));
        (self.has_asked_again, self.retries) = (false, RETRIES);
        self.deadline = cx.now() + cx.timeout() * self.patience;
    }

    /// The stream was started afresh while this piece was on its way, and will come to new ones.
    /// It needs credit for that, since an old request may have taken the place of the last one.
    fn on_repeat(&mut self, cx: &Context, state: &State) {
        let awaited = self.awaited.or(self.streams(state).then_some(0));
        self.awaited = awaited.map(|awaited| awaited.saturating_sub(1));
        self.deadline = cx.now() + cx.timeout() * self.patience;
    }

    /// On a thin link one piece can take longer than a peer may be silent.
    fn heed_arriving_bytes(&mut self, cx: &Context) {
        if let Some(at) = cx.environment().bulk_heard_at(self.peer) {
            self.deadline = self.deadline.max(at + cx.timeout() * PATIENCE);
        }
    }

    /// The peer has answered, so the patience that its silence earned no longer holds.
    fn on_unserved(&mut self, cx: &Context) {
        (self.stage, self.deadline) = (Stage::Unserved, cx.now() + cx.timeout() * PATIENCE);
    }

    fn on_gap(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.has_asked_again, true) {
            self.ask(cx);
        }
    }

    /// A peer of release 0.1.0 sends one piece for each request.
    fn streams(&self, state: &State) -> bool {
        state.divergence().upgraded().contains(self.peer)
    }

    fn ask_for_more(&mut self, cx: &mut Context, state: &State, room: u32) {
        match self.awaited.filter(|&awaited| awaited < room) {
            _ if matches!(self.stage, Stage::Verifying | Stage::Unserved) => {}
            Some(_) if !self.streams(state) => self.ask(cx),
            Some(awaited) => {
                self.awaited = Some(room);
                let want = PeerMessage::WantNext { count: room - awaited, through: self.through };
                cx.tell(self.peer, &want);
            }
            None => {}
        }
    }
}

impl Downloads {
    /// A peer's snapshot would seal a diverged node's wrong outputs under the right checksum. So
    /// the two compare first, and a node whose application has stopped stores no chunk.
    pub fn fetch_snapshot(&mut self, cx: &mut Context, state: &State, peer: NodeId) {
        let is_busy =
            |it: &Download| it.goal == Goal::Restore || matches!(it.stage, Stage::Verifying);
        if !self.current.as_ref().is_some_and(is_busy) && state.refusal().is_none() {
            logging::fetching(peer, cx.node().roster());
            state.divergence().claim_latest(cx, peer);
            let stage = Stage::Outputs(Assembler::after(state.outputs().through()));
            self.current = Some(Download::begin(cx, peer, Goal::Restore, stage, Index::ZERO));
        }
    }

    pub(super) fn end_turn(&mut self, cx: &mut Context, state: &State, disk: &Disk) {
        let is_needless = |it: &mut Download| {
            let is_old = |index| it.goal == Goal::Copy && index <= state.snapshots().newest();
            matches!(it.stage, Stage::Chunks { index, .. } if is_old(index))
        };
        self.current.take_if(is_needless);
        let mut wants_restore = false;
        if let Some(download) = &mut self.current {
            download.heed_arriving_bytes(cx);
            let is_held_up = state.outputs().is_clogged() || self.storing >= WINDOW;
            if is_held_up || matches!(download.stage, Stage::Verifying) {
                return download.deadline = cx.now() + cx.timeout() * PATIENCE;
            } else if cx.now() < download.deadline {
                let room = if disk.is_short() { 0 } else { WINDOW - self.storing };
                return download.ask_for_more(cx, state, room);
            }
            let is_unserved = matches!(download.stage, Stage::Unserved);
            let may_come = !is_unserved && cx.linked().contains(download.peer);
            if download.retries > 0 && may_come && !disk.is_short() {
                download.retries -= 1;
                download.patience = MOST_PATIENCE.min(2 * download.patience);
                return download.ask(cx);
            }
            // Otherwise a snapshot that is still needed is asked for again by the core.
            wants_restore = download.goal == Goal::Restore && is_unserved;
            self.failed = self.current.take().map(|download| download.peer);
        }
        self.current = self.next_download(cx, state, disk, wants_restore);
    }

    fn next_download(
        &self,
        cx: &mut Context,
        state: &State,
        disk: &Disk,
        wants_restore: bool,
    ) -> Option<Download> {
        let (after, goal, through) = if wants_restore {
            (state.outputs().through(), Goal::Restore, Index::ZERO)
        } else if state.lacks_outputs() {
            (state.outputs().through(), Goal::Outputs, state.processed())
        } else if let Some((peer, index)) = state.snapshots().wanted_copy() {
            let stage = Stage::Chunks { index, offset: 0 };
            return Some(Download::begin(cx, peer, Goal::Copy, stage, Index::ZERO));
        } else {
            let lost = disk.lost_outputs().filter(|_| self.storing == 0)?;
            (lost.start, Goal::Rebuild, lost.end)
        };
        let others = cx.linked_members();
        let peer = others.iter().find(|&peer| Some(peer) > self.failed).or(others.first())?;
        Some(Download::begin(cx, peer, goal, Stage::Outputs(Assembler::after(after)), through))
    }

    pub(super) fn on_outputs(
        &mut self,
        cx: &mut Context,
        state: &mut State,
        (from, after): (NodeId, Position),
        page: Result<Page, TailEnd>,
        snapshot: Index,
    ) {
        let Some(download) = self.current.as_mut().filter(|it| it.peer == from) else { return };
        let pages = match &mut download.stage {
            Stage::Outputs(pages) => pages,
            // An old request for outputs may have taken the place of the one for chunks.
            Stage::Chunks { .. } => return download.ask(cx),
            Stage::Verifying | Stage::Unserved => return,
        };
        if after < pages.position() {
            return download.on_repeat(cx, state);
        }
        let (goal, outputs) = (download.goal, state.outputs_mut());
        match page {
            _ if after > pages.position() => return download.on_gap(cx),
            Ok(page) if page.reached <= after => {}
            Ok(page) if goal == Goal::Rebuild => {
                for block in pages.push(page.split(Position::end_of(download.through)).0) {
                    self.storing += 1;
                    cx.submit(ArchiveJob::Rebuild(block));
                }
                let has_all = pages.position() >= Position::end_of(download.through);
                download.on_piece(cx);
                return drop(self.current.take_if(|_| has_all));
            }
            Ok(page) => {
                for block in pages.push(page) {
                    let reached = Position::end_of(block.through);
                    outputs.push(block.after, Page { records: block.bytes, reached });
                }
                outputs.store(cx);
                download.on_piece(cx);
            }
            // The peer's `retain` has dropped them, as this node's own would have.
            Err(TailEnd::Gone { through }) if goal != Goal::Rebuild => {
                if through > outputs.through() {
                    outputs.restart_after(cx, through);
                }
                *pages = Assembler::after(outputs.through());
                download.ask(cx);
            }
            Err(_) => return download.on_unserved(cx),
        }
        if goal == Goal::Restore && state.outputs().through() >= snapshot {
            download.stage = Stage::Chunks { index: snapshot, offset: 0 };
            download.ask(cx);
        } else if goal == Goal::Restore {
            download.through = snapshot;
        } else if goal == Goal::Outputs && !state.lacks_outputs() {
            self.current = None;
        }
    }

    pub(super) fn on_chunk(
        &mut self,
        cx: &mut Context,
        state: &mut State,
        from: NodeId,
        (of, at): (Index, u64),
        chunk: Option<(Bytes, u64)>,
    ) {
        let Some(download) = self.current.as_mut().filter(|it| it.peer == from) else { return };
        let Stage::Chunks { index, offset } = &mut download.stage else { return };
        match chunk {
            _ if of != *index => {}
            _ if at < *offset => download.on_repeat(cx, state),
            _ if at > *offset => download.on_gap(cx),
            _ if state.refusal().is_some() => self.current = None,
            None => download.on_unserved(cx),
            Some((bytes, size)) => {
                *offset += bytes.len() as u64;
                let is_last = *offset >= size;
                if is_last {
                    download.stage = Stage::Verifying;
                    state.outputs_mut().store(cx);
                }
                download.on_piece(cx);
                self.storing += 1;
                cx.submit(ArchiveJob::StoreChunk { offset: at, bytes, is_last });
            }
        }
    }

    pub fn on_stored(&mut self) {
        self.storing -= 1;
    }

    /// Gives the snapshot back if it is for the core.
    pub fn on_received(
        &mut self,
        cx: &mut Context,
        state: &mut State,
        outline: Option<Box<Outline>>,
    ) -> Option<Box<Outline>> {
        self.on_stored();
        let mut download = self.current.take()?;
        let Some(outline) = outline else {
            tracing::warn!("a peer's snapshot failed its checksum, or found no room on the disk");
            download.on_unserved(cx);
            self.current = Some(download);
            return None;
        };
        if download.goal == Goal::Restore {
            return Some(outline);
        }
        let keep_after = state.coordination().subscriptions().keep_after();
        let index = outline.checkpoint().last.index;
        state.snapshots_mut().adopt(cx, index, outline.size(), keep_after);
        None
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.current.as_ref().map(|download| download.deadline)
    }
}
