//! The node's side of its disk: which jobs are out, and how well the disk is doing.

mod archive_worker;
mod faults;
mod folder;
mod journal;
mod journal_worker;
mod output_reader;
mod scrub;
mod space;

use std::ops::Range;
use std::time::Duration;

pub use self::archive_worker::ArchiveWorker;
pub use self::journal::Journal;
pub use self::journal_worker::JournalWorker;

use self::faults::Faults;
use self::folder::FolderWatch;
use self::scrub::Scrub;
use self::space::Space;
use super::state::State;
use super::{Clock, Context, DiskDone, Job};
use crate::protocol::{Event, Fault, Index, Input, NodeId};
use crate::service::Condition;
use crate::storage::RunState;

pub struct Disk {
    journal: Journal,
    folder: FolderWatch,
    space: Space,
    scrub: Scrub,
    faults: Faults,
}

impl Disk {
    pub fn new(cx: &mut Context, state: &State, run_state: RunState, free_space: u64) -> Self {
        let (journal, folder, space, scrub) = Default::default();
        let mut disk =
            Self { journal, folder, space, scrub, faults: Faults::resume(run_state, cx.clock()) };
        disk.space.on_measured(cx, state, free_space);
        disk
    }

    pub fn on_done(&mut self, cx: &mut Context, state: &mut State, done: DiskDone) {
        match done {
            DiskDone::Flushed { next, padding } => {
                // What small flushes take on the disk is mostly padding.
                state.snapshots_mut().add_weight(padding);
                next.into_iter().for_each(|job| cx.submit(Job::Background(job)));
                self.folder.on_flushed();
                self.journal.on_flushed(cx);
            }
            DiskDone::Inspected => self.folder.on_inspected(),
            DiskDone::FolderGone(path) => self.folder.on_gone(&path),
            DiskDone::Loaded { peer, first, entries } => {
                self.journal.on_loaded(cx, peer, first, entries)
            }
            DiskDone::Compacted { base, removal } => {
                cx.submit(Job::Background(removal));
                cx.step(Input::Compacted(base));
            }
            DiskDone::Appended { bytes, free_space } => {
                state.outputs_mut().stored(bytes);
                self.space.on_free_space(cx, state, free_space);
            }
            DiskDone::FreeSpace(free) => self.space.on_measured(cx, state, free),
            DiskDone::Scrubbed { lost, has_ended } => self.scrub.on_done(cx, lost, has_ended),
            DiskDone::RunStateStored => self.faults.on_stored(),
        }
    }

    pub fn on_event(&mut self, cx: &Context, event: &Event) {
        if let Event::Fault(fault) = event {
            self.journal.note_overdue(*fault == Fault::SlowFlush);
            self.add_fault(cx.clock());
        }
    }

    pub fn add_fault(&mut self, clock: Clock) {
        self.faults.add(clock);
    }

    pub fn count_faults(&mut self, cx: &Context) -> u32 {
        self.faults.forget_old(cx);
        self.faults.count()
    }

    pub fn greet(&self, cx: &mut Context, peer: NodeId) {
        self.space.greet(cx, peer);
    }

    pub fn on_peer_space(&mut self, cx: &Context, peer: NodeId, is_short: bool) {
        self.space.on_peer(cx, peer, is_short);
    }

    /// A read has failed, and the archive knows where.
    pub fn scrub_now(&mut self) {
        self.scrub.hasten();
    }

    pub fn on_lost_outputs(&mut self, lost: Option<Range<Index>>) {
        self.scrub.on_lost(lost);
    }

    pub fn end_turn(&mut self, cx: &mut Context, state: &State) {
        self.journal.end_turn(cx);
        self.folder.job_if_due(cx.now()).into_iter().for_each(|job| cx.submit(job));
        self.faults.store(cx);
        self.space.measure(cx, state);
        // A rebuild flushes the outputs, and wrong ones must not outlast a restart.
        if !self.is_unfit() && state.refusal().is_none() && !state.divergence().is_in_doubt() {
            self.scrub.end_turn(cx);
        }
    }

    pub fn finish_stop(&mut self, cx: &mut Context) {
        self.journal.finish_stop(cx);
        self.faults.finish_stop(cx);
    }

    pub fn journal(&mut self) -> &mut Journal {
        &mut self.journal
    }

    pub fn deadline(&self) -> Duration {
        let others = [self.journal.deadline(), self.folder.deadline()];
        others.into_iter().flatten().fold(self.space.deadline(), Duration::min)
    }

    /// Others would keep the log better.
    pub fn is_unfit(&self) -> bool {
        self.folder.is_gone() || self.is_short() || self.is_exhausted()
    }

    pub fn is_short(&self) -> bool {
        self.space.is_short()
    }

    /// This disk is short, or that of a node for which commits wait.
    pub fn is_short_in_sync(&self, cx: &Context) -> bool {
        self.space.is_short()
            || self.space.short_peers().any(|it| cx.node().roster().in_sync.contains(it))
    }

    pub fn is_exhausted(&self) -> bool {
        self.space.is_exhausted()
    }

    pub fn is_flush_overdue(&self) -> bool {
        self.journal.is_overdue() || self.folder.is_gone()
    }

    /// The outputs of the entries after the start of this, up to its end, are to be copied again.
    pub fn lost_outputs(&self) -> Option<Range<Index>> {
        self.scrub.lost().filter(|_| !self.is_unfit())
    }

    pub fn faults(&self) -> u32 {
        self.faults.count()
    }

    pub fn conditions(&self) -> impl Iterator<Item = Condition> + use<> {
        self.folder.condition().into_iter().chain(self.scrub.condition())
    }
}
