//! Copies from a peer what the journal cannot give: its outputs first, then its snapshot.
//!
//! One request is outstanding at a time, which leaves the peer's links and disk to live traffic.

use std::time::Duration;

use bytes::Bytes;

use super::peers::Note;
use super::recent::BLOCK;
use super::{ArchiveJob, Driver, Error, Job, World};
use crate::protocol::{Index, Input, NodeId};
use crate::service::{Page, Position, TailEnd};
use crate::storage::Snapshot;

#[derive(Debug)]
pub(super) struct Fetch {
    peer: NodeId,
    wants_snapshot: bool,
    stage: Stage,
    /// When the peer is given up on.
    deadline: Duration,
}

#[derive(Debug)]
enum Stage {
    /// `partial` holds the pages since the entry `whole`, the last whose outputs are all here.
    Outputs {
        after: Position,
        whole: Index,
        partial: Vec<Page>,
    },
    Chunk {
        index: Index,
        offset: u64,
    },
    /// Waits for the disk; `offset` is that of the next chunk.
    Storing {
        index: Index,
        offset: u64,
    },
    /// The peer cannot give its outputs or its snapshot, so the next is asked at the deadline.
    Unserved,
}

impl Fetch {
    pub(super) fn deadline(&self) -> Option<Duration> {
        (!matches!(self.stage, Stage::Storing { .. })).then_some(self.deadline)
    }

    /// If the fetch just ended, the core would only ask the same peer again.
    fn unserved(self) -> Self {
        Self { stage: Stage::Unserved, ..self }
    }
}

impl<W: World> Driver<W> {
    /// Damage took outputs that only a snapshot covers, so replay could not make them again.
    pub(super) fn lacks_outputs(&self) -> bool {
        self.applier.recent.through() < self.node.log().applied()
    }

    /// A peer's snapshot would seal a diverged node's wrong outputs under the right checksum. So
    /// the two compare first, and a node that is outvoted stores no chunk.
    pub(super) fn fetch_snapshot(&mut self, peer: NodeId) {
        if self.fetch.is_none() && !self.space.is_short && self.audit.outvoted.is_none() {
            super::logging::fetching(peer, self.node.roster());
            self.claim_latest(peer);
            self.ask_for_outputs(peer, true);
        }
    }

    /// A snapshot that is still needed is asked for again by the core.
    pub(super) fn keep_fetching(&mut self) {
        let now = self.clock.now;
        let failed = self.fetch.take_if(|fetch| fetch.deadline().is_some_and(|due| due <= now));
        let wants_snapshot =
            failed.as_ref().is_some_and(|fetch| matches!(fetch.stage, Stage::Unserved));
        if self.fetch.is_none() && (wants_snapshot || self.lacks_outputs()) {
            let others = self.peers.linked.intersection(self.node.roster().everyone());
            let tried = failed.map(|fetch| fetch.peer);
            if let Some(peer) = others.iter().find(|&peer| Some(peer) > tried).or(others.first()) {
                self.ask_for_outputs(peer, wants_snapshot);
            }
        }
    }

    fn ask_for_outputs(&mut self, peer: NodeId, wants_snapshot: bool) {
        let whole = self.applier.recent.through();
        let stage = Stage::Outputs { after: Position::end_of(whole), whole, partial: Vec::new() };
        self.ask(peer, wants_snapshot, stage);
    }

    fn ask(&mut self, peer: NodeId, wants_snapshot: bool, stage: Stage) {
        match stage {
            Stage::Outputs { after, .. } => self.tell(peer, &Note::WantOutputs { after }),
            Stage::Chunk { index, offset } => self.tell(peer, &Note::WantChunk { index, offset }),
            Stage::Storing { .. } | Stage::Unserved => {}
        }
        let deadline = self.clock.now + self.setup.settings.timeout * 4;
        self.fetch = Some(Fetch { peer, wants_snapshot, stage, deadline });
    }

    pub(super) fn on_outputs(
        &mut self,
        from: NodeId,
        asked: Position,
        page: Result<Page, TailEnd>,
        snapshot: Index,
    ) {
        let Some(Fetch {
            peer,
            wants_snapshot,
            stage: Stage::Outputs { after, whole, partial },
            ..
        }) = &mut self.fetch
        else {
            return;
        };
        if (*peer, *after) != (from, asked) {
            return;
        }
        let (wants_snapshot, whole) = (*wants_snapshot, *whole);
        match page {
            Ok(page) if page.reached.whole_through() < page.reached.index => {
                let after = page.reached;
                let mut partial = std::mem::take(partial);
                partial.push(page);
                let (whole, partial) = self.keep_whole_entries(whole, partial);
                return self.ask(from, wants_snapshot, Stage::Outputs { after, whole, partial });
            }
            Ok(page) => {
                partial.push(page);
                let pages = std::mem::take(partial);
                self.keep_whole_entries(whole, pages);
            }
            // The peer's `retain` has dropped them, as this node's own would have.
            Err(TailEnd::Gone { through }) if through > self.applier.recent.through() => {
                self.applier.recent.restart_after(through);
                self.world.submit(Job::Archive(ArchiveJob::RestartAfter(through)));
            }
            Err(TailEnd::Unreadable(_)) if wants_snapshot => {
                self.fetch = self.fetch.take().map(Fetch::unserved);
                return;
            }
            Err(_) => return,
        }
        let through = self.applier.recent.through();
        if wants_snapshot && through >= snapshot {
            self.ask(from, true, Stage::Chunk { index: snapshot, offset: 0 });
        } else if !wants_snapshot && !self.lacks_outputs() {
            self.fetch = None;
        } else if through > whole && !self.applier.recent.is_clogged() && !self.space.is_short {
            self.ask_for_outputs(from, wants_snapshot);
        }
    }

    /// Stores the outputs of each entry that `pages` completes, and gives back the rest.
    fn keep_whole_entries(&mut self, after: Index, pages: Vec<Page>) -> (Index, Vec<Page>) {
        let whole = pages.last().map_or(after, |page| page.reached.whole_through());
        let Some(all) = (whole > after).then(|| Page::join(&pages)).flatten() else {
            return (after, pages);
        };
        let (mut kept, mut rest) = (after, all);
        while kept < whole {
            let through = rest.clone().up_to(BLOCK).reached.index.clamp(kept + 1, whole);
            let (reached, records) = (Position::end_of(through), rest.records.clone());
            rest = rest.after(reached);
            let records = records.slice(..records.len() - rest.records.len());
            self.applier.recent.push(kept, Page { records, reached });
            kept = through;
        }
        self.store_outputs();
        (whole, vec![rest])
    }

    pub(super) fn on_chunk(
        &mut self,
        from: NodeId,
        index: Index,
        offset: u64,
        chunk: Option<(Bytes, u64)>,
    ) {
        let is_awaited = |fetch: &mut Fetch| {
            let asked = matches!(fetch.stage, Stage::Chunk { index: i, offset: o } if (i, o) == (index, offset));
            asked && fetch.peer == from
        };
        let fetch = self.fetch.take_if(is_awaited);
        let Some(fetch) = fetch.filter(|_| self.audit.outvoted.is_none()) else { return };
        let Some((bytes, size)) = chunk else {
            self.fetch = Some(fetch.unserved());
            return;
        };
        let end = offset + bytes.len() as u64;
        self.store_outputs();
        self.world.submit(Job::Archive(ArchiveJob::StoreChunk {
            offset,
            bytes,
            is_last: end >= size,
        }));
        self.ask(from, true, Stage::Storing { index, offset: end });
    }

    pub(super) fn on_chunk_stored(&mut self) {
        if let Some(Fetch { peer, stage: Stage::Storing { index, offset }, .. }) = self.fetch {
            self.ask(peer, true, Stage::Chunk { index, offset });
        }
    }

    pub(super) fn on_snapshot_received(&mut self, snapshot: Option<Snapshot>) -> Result<(), Error> {
        let fetch = self.fetch.take();
        let Some(snapshot) = snapshot else {
            tracing::warn!("a peer's snapshot failed its checksum");
            self.fetch = fetch.map(Fetch::unserved);
            return Ok(());
        };
        let checkpoint = snapshot.checkpoint.clone();
        self.snapshots.fetched = Some(snapshot);
        self.step(Input::Fetched(checkpoint))?;
        self.snapshots.fetched = None;
        Ok(())
    }
}
