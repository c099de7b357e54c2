//! The node's part in a backup, a takeover or a skip. All that a link asked for ends with it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;

use super::answer_order;
use crate::protocol::Index;
use crate::server::admission::EntryClass;
use crate::server::disk::Disk;
use crate::server::jobs::CopyReader;
use crate::server::state::State;
use crate::server::{AppJob, Context, Done, Error, Job};
use crate::service::{AdminRequest, Capture, Internal, Response, Skips};
use crate::wire::LinkId;

/// For how many T an entry on which the application failed stays held after its operator has left.
const HOLD_GRACE: u32 = 4;

#[derive(Default)]
pub struct Admin {
    suspenders: BTreeSet<LinkId>,
    copies: BTreeMap<LinkId, StateCopy>,
    /// The entry that each link keeps from the application, and whether it has been answered.
    holds: BTreeMap<LinkId, (Index, bool)>,
    /// A hold whose link has closed, and until when its skip may still commit.
    abandoned_hold: Option<(Index, Duration)>,
}

enum StateCopy {
    /// It waits for the application to get this far.
    Wanted(Index),
    Capturing,
    Ready(CopyReader),
    Reading,
}

impl Admin {
    pub(super) fn is_suspended(&self) -> bool {
        !self.suspenders.is_empty()
    }

    pub(super) fn end(&mut self, cx: &mut Context, link: LinkId) {
        if let Some((index, true)) = self.holds.remove(&link) {
            self.abandoned_hold = Some((index, cx.now() + cx.timeout() * HOLD_GRACE));
        }
        if let Some(StateCopy::Ready(reader)) = self.copies.remove(&link) {
            discard(cx, reader);
        }
        if self.suspenders.remove(&link) {
            tracing::warn!("the takeover was abandoned");
        }
    }

    pub(super) fn on_request(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        request: AdminRequest,
    ) -> Result<(), Error> {
        match request {
            AdminRequest::Suspend if cx.node().sequencer().is_some() => {
                cx.deny(link, "it hears a sequencer, so the cluster is alive");
            }
            AdminRequest::Suspend => {
                tracing::warn!("a takeover has begun; ignoring every peer");
                self.suspenders.insert(link);
            }
            AdminRequest::Capture if self.copies.contains_key(&link) => {
                cx.deny(link, "a link may ask for one copy");
            }
            AdminRequest::Capture => {
                self.copies.insert(link, StateCopy::Wanted(cx.log().applied()));
            }
            AdminRequest::Read { offset } => self.read(cx, link, offset),
            AdminRequest::Fence => return Err(Error::Superseded),
            AdminRequest::Hold(index) => drop(self.holds.insert(link, (index, false))),
            AdminRequest::Skip { index, .. } if self.holds.get(&link) != Some(&(index, true)) => {
                cx.deny(link, "the entry must be held first");
            }
            AdminRequest::Skip { index, cause } => {
                tracing::warn!(%index, "an operator skipped an entry");
                let cause = &cause.as_bytes()[..cause.floor_char_boundary(Skips::LONGEST_CAUSE)];
                let outcome = cx.propose(EntryClass::Upkeep, Internal::Skip(index).encode(cause));
                answer_order(cx, link, outcome);
            }
        }
        Ok(())
    }

    fn read(&mut self, cx: &mut Context, link: LinkId, offset: u64) {
        match self.copies.remove(&link) {
            Some(StateCopy::Ready(mut reader)) => {
                self.copies.insert(link, StateCopy::Reading);
                let read = move || Ok(Done::Copied { link, part: reader(offset), reader });
                cx.submit(Job::Background(Box::new(read)));
            }
            other => {
                self.copies.extend(other.map(|copy| (link, copy)));
                cx.deny(link, "no copy is ready to be read");
            }
        }
    }

    /// Gives the first entry that is held.
    pub(super) fn serve(
        &mut self,
        cx: &mut Context,
        state: &mut State,
        disk: &Disk,
    ) -> Option<Index> {
        self.copies.retain(|&link, copy| {
            let through = match copy {
                StateCopy::Wanted(through) => *through,
                StateCopy::Capturing if state.has_failed() => Index::MAX,
                _ => return true,
            };
            if let Some(why) = unfit_to_copy(state) {
                cx.deny(link, why);
                return false;
            }
            // A takeover needs what the whole log would give.
            let (log, is_takeover) = (cx.log(), self.suspenders.contains(&link));
            let (through, first) = match is_takeover {
                true => (log.applied(), log.applied() + 1),
                false => (through, log.last().index + 1),
            };
            let (ahead, in_memory) = (log.entries_from(first).cloned().collect(), disk.is_unfit());
            if state.capture(cx, through, AppJob::Capture { link, ahead, in_memory }) {
                *copy = StateCopy::Capturing;
            }
            true
        });
        self.holds.retain(|&link, (index, is_answered)| {
            if *is_answered || state.applier().may_be_applying(*index) {
                return true;
            } else if state.divergence().has_been_applied(*index) {
                cx.deny(link, "its application has applied that entry");
                return false;
            }
            let cause = state.applier().failure().and_then(|failure| failure.cause_at(*index));
            cx.respond(link, &Response::Held(cause.map(str::to_owned)));
            *is_answered = true;
            true
        });
        let is_pending = |&(index, until): &(Index, Duration)| {
            cx.now() < until
                && state.applier().failure().is_some_and(|it| it.cause_at(index).is_some())
                && state.coordination().skips().next_from(index) != Some(index)
        };
        self.abandoned_hold = self.abandoned_hold.filter(is_pending);
        self.holds.values().map(|it| it.0).chain(self.abandoned_hold.map(|it| it.0)).min()
    }

    pub fn on_captured(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        copy: Result<(Capture, CopyReader), String>,
    ) {
        match (self.copies.remove(&link), copy) {
            (Some(_), Ok((capture, reader))) => {
                self.copies.insert(link, StateCopy::Ready(reader));
                cx.respond(link, &Response::Captured(capture));
            }
            (Some(_), Err(why)) => cx.deny(link, format!("it cannot copy its state: {why}")),
            (None, copy) => copy.into_iter().for_each(|(_, reader)| discard(cx, reader)),
        }
    }

    pub fn on_copied(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        reader: CopyReader,
        part: Result<Bytes, Error>,
    ) {
        let Some(copy) = self.copies.get_mut(&link) else { return discard(cx, reader) };
        *copy = StateCopy::Ready(reader);
        match part {
            Ok(part) => cx.respond(link, &Response::Copied(part)),
            Err(error) => cx.deny(link, error.to_string()),
        }
    }
}

fn unfit_to_copy(state: &State) -> Option<String> {
    if state.lacks_outputs() {
        Some("it is repairing its data".into())
    } else if state.refusal().is_some() {
        Some("its application has diverged from the majority's".into())
    } else {
        state.applier().failure().map(|failure| format!("its application {failure}"))
    }
}

/// Deleting a large file takes too long for the event loop.
fn discard(cx: &mut Context, reader: CopyReader) {
    cx.submit(Job::Background(Box::new(move || {
        drop(reader);
        Ok(Done::Nothing)
    })));
}
