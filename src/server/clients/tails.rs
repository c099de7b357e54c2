//! Streams outputs to readers. A reader is only a position here, so a slow one costs no memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::time::Duration;

use crate::protocol::Index;
use crate::server::state::State;
use crate::server::{ArchiveJob, Context};
use crate::service::{Page, Position, Response, Selection, TailEnd};
use crate::wire::LinkId;

const PAGE: usize = 256 << 10;

/// What a page's message holds besides its records, at the most.
const FRAMING: usize = 64;

/// How many readers may be waiting for the disk at once.
const MOST_READS: usize = 4;

/// How many bytes of outputs are taken from memory in one turn, for all readers. Credit alone would
/// not bound it, since what a reader does not select costs it none.
const MOST_A_TURN: usize = 4 << 20;

#[derive(Debug, Default)]
pub struct Tails {
    by_link: BTreeMap<LinkId, Tail>,
    reads: usize,
    /// Who got the last disk read, so that readers take turns.
    last_served: Option<LinkId>,
    /// The first reader that the last turn had no time for.
    unfed: Option<LinkId>,
    /// The last entry of which a reader has been sent an output.
    read: Index,
    /// Those that were sent to another node. They shun this one until their links close.
    sent_away: BTreeSet<LinkId>,
}

#[derive(Debug)]
struct Tail {
    stream: u64,
    selection: Selection,
    /// None until the disk has said where the oldest output is.
    after: Option<Position>,
    /// What had committed when it asked. It is not at the end before the application has got there.
    owed: Index,
    credit: i64,
    /// The room that its link must have before the next page is tried.
    needs: usize,
    reading: bool,
    told_of_end: bool,
    /// When it is next told how far it has come, if it has selected nothing meanwhile.
    progress_at: Duration,
    /// How far it has been told that it has come.
    told: Option<Position>,
}

impl Tail {
    fn end(&self, cx: &Context, state: &State) -> Position {
        let owed = if state.is_stuck(cx) { Index::ZERO } else { self.owed };
        Position::end_of(state.outputs().through().max(state.processed()).max(owed))
    }

    /// It must be able to resume elsewhere, though `retain` has dropped its last output.
    fn is_owed_progress(&self, cx: &Context, reached: Option<Position>) -> bool {
        self.selection.topics.is_some() && self.told < reached && self.progress_at <= cx.now()
    }

    /// How many bytes it may be sent now, if there is anything to tell it.
    fn appetite(&self, cx: &Context, link: LinkId, end: Position) -> Option<usize> {
        let is_sated =
            self.told_of_end && self.after >= Some(end) && !self.is_owed_progress(cx, self.after);
        if is_sated || self.reading || self.credit <= 0 {
            return None;
        }
        let room = cx.room(link);
        (room >= self.needs.max(16 * FRAMING)).then(|| PAGE.min(room / 2).min(self.credit as usize))
    }

    /// Gives the last entry that the page covers, if any output was sent.
    fn send(&mut self, cx: &mut Context, link: LinkId, page: Page, end: Position) -> Index {
        let (reached, size) = (page.reached, page.records.len());
        let at_end = reached >= end;
        let is_news =
            size > 0 || (at_end && !self.told_of_end) || self.is_owed_progress(cx, Some(reached));
        if is_news && !cx.offer(link, &Response::Outputs { stream: self.stream, page, at_end }) {
            self.needs = (size + FRAMING).max(cx.room(link) + 1);
            return Index::ZERO;
        }
        if is_news {
            (self.told, self.progress_at) = (Some(reached), cx.now() + cx.timeout() / 4);
        }
        (self.after, self.needs, self.told_of_end) = (Some(reached), 0, at_end);
        self.credit -= size as i64;
        if size > 0 { reached.index } else { Index::ZERO }
    }
}

impl Tails {
    pub(super) fn start(
        &mut self,
        cx: &Context,
        (link, stream): (LinkId, u64),
        after: Option<Position>,
        credit: u32,
        selection: Selection,
    ) {
        let tail = Tail {
            stream,
            selection,
            after,
            owed: cx.log().applied(),
            credit: credit.into(),
            needs: 0,
            reading: false,
            told_of_end: false,
            progress_at: cx.now() + cx.timeout() / 4,
            told: after,
        };
        self.by_link.insert(link, tail);
    }

    pub(super) fn add_credit(&mut self, link: LinkId, bytes: u32) {
        if let Some(tail) = self.by_link.get_mut(&link) {
            tail.credit = tail.credit.saturating_add(bytes.into());
        }
    }

    pub(super) fn end(&mut self, link: LinkId) {
        self.by_link.remove(&link);
        self.sent_away.remove(&link);
    }

    /// Being at the end means more once the node's view is current.
    pub(super) fn announce_end_again(&mut self, cx: &Context) {
        for tail in self.by_link.values_mut() {
            (tail.told_of_end, tail.owed) = (false, cx.log().applied());
        }
    }

    pub(super) fn feed(&mut self, cx: &mut Context, state: &mut State) {
        let first = self.unfed.take();
        self.end_those_unserved(cx, state);
        // A node that catches up copies the outputs before the state that says which positions are
        // abandoned, and who may read them. A lone survivor must still be readable.
        let applied = cx.log().applied();
        let will_learn = applied == Index::ZERO || cx.node().sequencer().is_some();
        if state.withholds_outputs(cx) || (state.outputs().through() > applied && will_learn) {
            return;
        }
        let (cache, mut behind, mut taken) = (state.outputs(), Vec::new(), 0);
        let from = first.map_or(Bound::Unbounded, Bound::Included);
        for (&link, tail) in self.by_link.range_mut((from, Bound::Unbounded)) {
            if taken >= MOST_A_TURN {
                self.unfed = Some(link);
                break;
            }
            let end = tail.end(cx, state);
            while let Some(limit) = tail.appetite(cx, link, end) {
                let Some(page) = tail.after.and_then(|after| cache.read(after, limit)) else {
                    behind.push((link, limit));
                    break;
                };
                let is_last = page.reached.whole_through() >= cache.through();
                taken += page.records.len();
                let page = page.select(&tail.selection);
                self.read = self.read.max(tail.send(cx, link, page, end));
                if is_last {
                    break;
                }
            }
        }
        if self.unfed.is_none() && first.is_some() {
            // Those before `first` have yet to see this turn's outputs.
            self.unfed = self.by_link.keys().next().copied().filter(|&link| Some(link) < first);
        }
        state.divergence_mut().note_read(self.read);
        let served = behind.partition_point(|&(link, _)| Some(link) <= self.last_served);
        behind.rotate_left(served);
        for (link, limit) in behind.into_iter().take(MOST_READS - self.reads) {
            let Some(tail) = self.by_link.get_mut(&link) else { continue };
            (tail.reading, self.last_served) = (true, Some(link));
            self.reads += 1;
            cx.submit(ArchiveJob::ReadForTail {
                link,
                stream: tail.stream,
                after: tail.after,
                limit,
                selection: tail.selection.clone(),
            });
        }
    }

    pub(super) fn deadline(&self, cx: &Context) -> Option<Duration> {
        self.unfed.map(|_| cx.now())
    }

    fn end_those_unserved(&mut self, cx: &mut Context, state: &State) {
        let is_left_behind = state.is_left_behind(cx);
        if !is_left_behind {
            std::mem::take(&mut self.sent_away).into_iter().for_each(|link| cx.close(link));
        }
        let (abandoned, last) = (state.coordination().abandoned(), state.outputs().through());
        self.by_link.retain(|&link, &mut Tail { stream, after, ref selection, .. }| {
            let range = abandoned.iter().find(|range| after.is_some_and(|at| range.contains(at)));
            let has_all = after >= Some(Position::end_of(last));
            let why = match range.map(|&range| TailEnd::Abandoned(range)).or(state.refusal()) {
                Some(why) => why,
                None if is_left_behind && has_all => {
                    self.sent_away.insert(link);
                    // A reader of release 0.1.0, which asks for no labels, cannot decode that.
                    match selection.has_labels {
                        true => TailEnd::Behind,
                        false => TailEnd::Unreadable(TailEnd::Behind.to_string()),
                    }
                }
                None => return true,
            };
            cx.respond(link, &Response::TailEnded { stream, why });
            false
        });
    }

    pub fn on_read(
        &mut self,
        cx: &mut Context,
        state: &State,
        (link, stream): (LinkId, u64),
        page: Result<Page, TailEnd>,
    ) {
        self.reads -= 1;
        let tail = self.by_link.get_mut(&link);
        let Some(tail) = tail.filter(|tail| tail.stream == stream && tail.reading) else { return };
        tail.reading = false;
        match state.refusal().map_or(page, Err) {
            Ok(page) => {
                let end = tail.end(cx, state);
                self.read = self.read.max(tail.send(cx, link, page, end));
            }
            Err(why) => {
                self.by_link.remove(&link);
                cx.respond(link, &Response::TailEnded { stream, why });
            }
        }
    }
}
