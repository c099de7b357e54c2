//! Streams outputs to readers. A reader is only a position here, so a slow one costs no memory.

use std::collections::BTreeMap;

use super::evidence::Served;
use super::{ArchiveJob, Driver, Job, Reader, World};
use crate::protocol::Index;
use crate::service::{Page, Position, Response, TailEnd};
use crate::wire::{LinkId, Peer, codec};

const PAGE: usize = 256 << 10;

/// What a page's message holds besides its records, at the most.
const FRAMING: usize = 64;

/// How many readers may be waiting for the disk at once.
const MOST_READS: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Tails {
    by_link: BTreeMap<LinkId, Tail>,
    reads: usize,
    /// Who got the last disk read, so that readers take turns.
    last_served: Option<LinkId>,
    /// The last entry of which a reader has been sent an output.
    read: Index,
}

#[derive(Debug)]
struct Tail {
    stream: u64,
    /// None until the disk has said where the oldest output is.
    after: Option<Position>,
    credit: i64,
    /// The room that its link must have before the next page is tried.
    needs: usize,
    reading: bool,
    told_of_end: bool,
}

impl Tails {
    pub(super) fn start(
        &mut self,
        link: LinkId,
        stream: u64,
        after: Option<Position>,
        credit: u32,
    ) {
        let credit = credit.into();
        let tail = Tail { stream, after, credit, needs: 0, reading: false, told_of_end: false };
        self.by_link.insert(link, tail);
    }

    pub(super) fn add_credit(&mut self, link: LinkId, bytes: u32) {
        if let Some(tail) = self.by_link.get_mut(&link) {
            tail.credit = tail.credit.saturating_add(bytes.into());
        }
    }

    pub(super) fn end(&mut self, link: LinkId) {
        self.by_link.remove(&link);
    }

    /// Being at the end means more once the node's view is current.
    pub(super) fn announce_end_again(&mut self) {
        self.by_link.values_mut().for_each(|tail| tail.told_of_end = false);
    }
}

impl Tail {
    /// How many bytes it may be sent now, if there is anything to tell it.
    fn appetite(&self, world: &impl World, link: LinkId, end: Position) -> Option<usize> {
        let is_sated = self.told_of_end && self.after >= Some(end);
        if is_sated || self.reading || self.credit <= 0 {
            return None;
        }
        let room = world.room(Peer::Client(link));
        (room >= self.needs.max(16 * FRAMING)).then(|| PAGE.min(room / 2).min(self.credit as usize))
    }

    /// Gives the last entry that the page covers, if any output was sent.
    fn send(&mut self, world: &mut impl World, link: LinkId, page: Page, end: Position) -> Index {
        let (reached, size) = (page.reached, page.records.len());
        let at_end = reached >= end;
        let is_news = size > 0 || (at_end && !self.told_of_end);
        let outputs = Response::Outputs { stream: self.stream, page, at_end };
        if is_news && !world.send(Peer::Client(link), codec::encode(&outputs)) {
            self.needs = (size + FRAMING).max(world.room(Peer::Client(link)) + 1);
            return Index::ZERO;
        }
        (self.after, self.needs, self.told_of_end) = (Some(reached), 0, at_end);
        self.credit -= size as i64;
        if size > 0 { reached.index } else { Index::ZERO }
    }
}

impl<W: World> Driver<W> {
    pub(super) fn feed_tails(&mut self) {
        // A newcomer copies the outputs before the state that says which positions are abandoned.
        if self.node.log().applied() == Index::ZERO && self.applier.recent.through() > Index::ZERO {
            return;
        }
        self.end_abandoned_tails();
        if let Some(why) = self.audit.refusal() {
            for (link, Tail { stream, .. }) in std::mem::take(&mut self.tails.by_link) {
                self.respond(link, &Response::TailEnded { stream, why: why.clone() });
            }
        }
        if self.withholds_outputs() {
            return;
        }
        let (recent, end) = (&self.applier.recent, self.end_of_outputs());
        let mut behind = Vec::new();
        for (&link, tail) in &mut self.tails.by_link {
            while let Some(limit) = tail.appetite(&self.world, link, end) {
                let Some(page) = tail.after.and_then(|after| recent.read(after, limit)) else {
                    behind.push((link, limit));
                    break;
                };
                let is_last = page.reached.whole_through() >= recent.through();
                self.tails.read = self.tails.read.max(tail.send(&mut self.world, link, page, end));
                if is_last {
                    break;
                }
            }
        }
        self.note_served(Served { read: self.tails.read, ..Served::default() });
        let served = behind.partition_point(|&(link, _)| Some(link) <= self.tails.last_served);
        behind.rotate_left(served);
        for (link, limit) in behind.into_iter().take(MOST_READS - self.tails.reads) {
            let Some(tail) = self.tails.by_link.get_mut(&link) else { continue };
            tail.reading = true;
            self.tails.reads += 1;
            self.tails.last_served = Some(link);
            let reader = Reader::Tail { link, stream: tail.stream };
            self.world.submit(Job::Archive(ArchiveJob::Read { reader, after: tail.after, limit }));
        }
    }

    /// While lost outputs are being copied back, the end lies beyond those that can be read.
    fn end_of_outputs(&self) -> Position {
        Position::end_of(self.applier.recent.through().max(self.node.log().applied()))
    }

    fn end_abandoned_tails(&mut self) {
        for range in self.applier.service.abandoned().to_vec() {
            let is_within =
                |_: &_, tail: &mut Tail| tail.after.is_some_and(|at| range.contains(at));
            let ended: Vec<_> = self.tails.by_link.extract_if(.., is_within).collect();
            for (link, Tail { stream, .. }) in ended {
                self.respond(link, &Response::TailEnded { stream, why: TailEnd::Abandoned(range) });
            }
        }
    }

    pub(super) fn on_tail_read(&mut self, link: LinkId, stream: u64, page: Result<Page, TailEnd>) {
        self.tails.reads -= 1;
        let end = self.end_of_outputs();
        let tail = self.tails.by_link.get_mut(&link);
        let Some(tail) = tail.filter(|tail| tail.stream == stream && tail.reading) else { return };
        tail.reading = false;
        match self.audit.refusal().map_or(page, Err) {
            Ok(page) => {
                self.tails.read = self.tails.read.max(tail.send(&mut self.world, link, page, end));
            }
            Err(why) => {
                self.tails.end(link);
                self.respond(link, &Response::TailEnded { stream, why });
            }
        }
    }
}
