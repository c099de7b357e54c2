//! What committed entries build, and how that reaches the disk.
//!
//! Leases and history are applied here, as each entry commits. The application follows at its own
//! pace, on its own thread, and nothing in consensus waits for it.

mod applier;
mod divergence;
mod firing;
mod output_cache;
mod peer_apps;
mod runner;
mod snapshots;
mod upkeep;

use std::time::Duration;

use bytes::Bytes;

pub use applier::Applier;
pub use divergence::{Claim, Divergence, Evidence, EvidenceRecord, Testimony};
pub use output_cache::{BLOCK, OutputCache};
pub use peer_apps::AppReport;
pub use runner::{Applied, Batch, Outline, Runner};
pub use snapshots::Snapshots;

use self::divergence::Verdict;
use self::firing::{Firing, Sighting};
use self::peer_apps::PeerApps;
use self::runner::Run;
use self::snapshots::Readiness;
use self::upkeep::Upkeep;
use super::clients::Answers;
use super::{AppJob, ArchiveJob, Context, Error, Job, StateDone};
use crate::protocol::{Entries, Index, Input, NodeId};
use crate::service::{Condition, Coordination, Position, Summary, TailEnd, place_of};

/// How many batches a quick application is given in one turn of the event loop.
const BATCHES_A_TURN: usize = 8;

pub struct State {
    coordination: Coordination,
    applier: Applier,
    outputs: OutputCache,
    divergence: Divergence,
    snapshots: Snapshots,
    peer_apps: PeerApps,
    upkeep: Upkeep,
    firing: Firing,
    /// A peer's snapshot, while the core decides whether to use it.
    fetched: Option<Box<Outline>>,
}

/// Events.
impl State {
    pub fn new(
        coordination: Coordination,
        applier: Applier,
        outputs: OutputCache,
        divergence: Divergence,
        snapshots: Snapshots,
    ) -> Self {
        let (peer_apps, upkeep, firing, fetched) = Default::default();
        Self {
            coordination,
            applier,
            outputs,
            divergence,
            snapshots,
            peer_apps,
            upkeep,
            firing,
            fetched,
        }
    }

    pub fn greet(&mut self, cx: &mut Context, peer: NodeId) {
        self.divergence.greet(cx, peer);
        self.peer_apps.greet(cx, peer);
    }

    pub fn on_report(&mut self, cx: &Context, peer: NodeId, report: AppReport) {
        self.peer_apps.on_report(cx, peer, report);
    }

    pub fn on_committed(
        &mut self,
        cx: &Context,
        answers: &mut Answers,
        first: Index,
        entries: Entries,
    ) -> Result<(), Error> {
        // The sequencer answers too, so a holder that reaches only it keeps its lease.
        let is_answering = cx.node().is_processor() || cx.is_sequencer();
        for (index, entry) in first.onward().zip(entries.iter()) {
            if let Some((client, answer)) = self.coordination.follow(index, entry)?
                && is_answering
            {
                answers.queue(client, answer);
            }
        }
        let weight = entries.weight();
        self.snapshots.add_weight(weight as u64);
        self.applier.enqueue(first, entries, weight);
        Ok(())
    }

    pub fn on_fetched(&mut self, outline: Box<Outline>) {
        self.fetched = Some(outline);
    }

    pub fn restore_fetched(&mut self) {
        let outline = self.fetched.take().expect("the core restores only on `Fetched`");
        let (index, size) = (outline.checkpoint().last.index, outline.size());
        let (coordination, summary) = outline.into_state();
        self.divergence.skip_to((index, summary.processing.checksum));
        self.applier.skip_to(index, summary);
        self.snapshots.skip_to(index, size);
        self.coordination = coordination;
        tracing::info!(%index, "restored a peer's snapshot");
    }

    pub fn on_done(&mut self, cx: &mut Context, answers: &mut Answers, done: StateDone) {
        match done {
            StateDone::Loaded { first, entries } => self.applier.on_loaded(first, entries),
            StateDone::Restored => {
                self.applier.on_restored();
                self.divergence.rewind_to(self.applier.position());
            }
            StateDone::Superseded => self.applier.on_superseded(cx.now()),
            StateDone::Applied(applied) => self.on_applied(cx, answers, *applied),
            StateDone::Snapshotted(index, store) => {
                self.snapshots.on_taken(self.applier.on_free(cx.now()));
                self.outputs.store(cx);
                cx.submit(ArchiveJob::StoreSnapshot(index, store));
            }
            StateDone::Captured(finish) => {
                self.applier.on_free(cx.now());
                cx.submit(Job::Background(finish));
            }
            StateDone::Failed(cause) => {
                self.applier.on_free(cx.now());
                self.snapshots.on_application_failed(cx, &cause);
                self.applier.fail(cx.now(), None, &cause);
            }
            StateDone::SnapshotStored { index, size } => {
                let keep_after = self.coordination.subscriptions().keep_after();
                self.snapshots.on_stored(cx, index, size, keep_after);
            }
            StateDone::EvidenceStored => self.divergence.on_written(),
            StateDone::EvidenceFlushed => self.divergence.on_flushed(),
        }
    }

    /// No result is given out before it has been held against the evidence.
    fn on_applied(&mut self, cx: &mut Context, answers: &mut Answers, mut applied: Applied) {
        let Some(mut index) = self.applier.on_batch_done(cx.now(), &mut applied) else { return };
        let is_answering = self.is_answering(cx);
        for Run { results, answers: given, page } in applied.take_runs() {
            let (after, mut start, mut given) = (index, 0, given.into_iter());
            for result in results {
                let outputs = &page.records[std::mem::replace(&mut start, result.end)..result.end];
                let answer = if result.has_answer { given.next() } else { None };
                match (self.divergence.check((index + 1, result.checksum), outputs), answer) {
                    (Verdict::Stopped, _) => break,
                    (Verdict::Sound, Some((client, answer))) if is_answering => {
                        answers.queue(client, answer);
                    }
                    _ => {}
                }
                index += 1;
            }
            let end = Position::end_of(index);
            self.outputs.push(after, if page.reached == end { page } else { page.split(end).0 });
        }
        self.applier.advance(cx.now(), index, applied);
        self.outputs.store_full_blocks(cx);
    }

    pub fn propose_upkeep(&mut self, cx: &mut Context) {
        self.upkeep.propose(cx, self.applier.summary(), &self.divergence);
        // Timers go ahead of messages, which could otherwise keep them out for good.
        if let Some(sighting) = self.timers_to_fire(cx) {
            self.firing.propose(cx, sighting);
        }
    }

    /// Gives the application its next job. No entry from `held` on is applied.
    pub fn run(
        &mut self,
        cx: &mut Context,
        answers: &mut Answers,
        held: Option<Index>,
        is_short_of_space: bool,
    ) {
        for _ in 0..BATCHES_A_TURN {
            let Some(applied) = self.next_job(cx, held, is_short_of_space) else { break };
            self.on_applied(cx, answers, applied);
        }
        if let Some(entries) = self.divergence.stopped_at() {
            let why = format!("its application has stopped {}", place_of(entries));
            self.snapshots.deny_orders(cx, &why);
        } else if let Some(failure) = self.applier.failure() {
            self.snapshots.deny_orders(cx, &format!("its application {failure}"));
        }
        if let Some(floor) = self.snapshots.answer_orders(cx) {
            self.divergence.raise_replay_floor(floor);
        }
        // The disk may keep those entries, but a peer that lacks them must take the snapshot.
        let floor = self.divergence.replay_floor().min(self.snapshots.newest());
        if floor > cx.log().base().index {
            cx.step(Input::Compacted(floor));
        }
        self.divergence.end_turn(cx);
        let report = AppReport {
            processed: self.processed(),
            window: self.own_window(cx),
            is_running: self.is_running(),
            is_aside: false,
            snapshot: self.snapshots.progress(),
            timers: self.summary().timers,
        };
        if self.applier.is_held_by_query(cx.now(), cx.timeout() / 4) {
            self.peer_apps.excuse();
        }
        self.peer_apps.end_turn(cx, report, self.snapshots.is_taking());
    }

    /// Gives the results of a batch that was applied at once.
    fn next_job(
        &mut self,
        cx: &mut Context,
        held: Option<Index>,
        is_short: bool,
    ) -> Option<Applied> {
        let is_stopped = self.divergence.stopped_at().is_some();
        if is_stopped {
            self.applier.halt();
        } else {
            self.applier.restore_if_due(cx, self.snapshots.newest(), self.coordination.skips());
        }
        // Without a snapshot of a wrong state, a restart can replay its way to the right one.
        let readiness = Readiness {
            is_able: self.is_running() && !self.lacks_outputs() && !self.divergence.is_in_doubt(),
            position: self.applier.settled_position(),
            is_free: self.applier.is_free(),
            is_quick: self.applier.is_quick(),
            is_answering: self.is_answering(cx),
            is_short,
        };
        if self.snapshots.should_take(cx, readiness, &self.peer_apps, &self.divergence) {
            self.applier.begin(cx, AppJob::Snapshot);
        }
        // A disk that lags holds up the application, and that in turn the writers.
        if is_stopped || self.lacks_outputs() || self.outputs.is_clogged() {
            return self.applier.pause();
        }
        let skipped = self.coordination.skips().next_from(self.applier.position() + 1);
        if let Some(next) = skipped.filter(|&it| Some(it - 1) == self.applier.settled_position()) {
            self.snapshots.require_at_once(next);
        }
        self.applier.feed(cx, held, skipped, readiness.is_answering)
    }

    pub fn finish_stop(&mut self, cx: &mut Context) {
        self.divergence.finish_stop(cx);
    }

    /// Whether the application is ready to copy its state through that entry, and has been told to.
    pub fn capture(&mut self, cx: &mut Context, through: Index, job: AppJob) -> bool {
        let is_ready = self.applier.is_free() && self.applier.settled_position() >= Some(through);
        is_ready.then(|| self.applier.begin(cx, job)).is_some()
    }

    /// Only while it has a [`Self::queryable_position`].
    pub fn begin_queries(&mut self, cx: &mut Context, queries: Vec<Bytes>) {
        self.applier.begin(cx, AppJob::Query(queries));
    }

    pub fn on_queried(&mut self, cx: &Context, is_lost: bool) {
        self.applier.on_queried(cx.now(), is_lost);
    }

    pub fn outputs_mut(&mut self) -> &mut OutputCache {
        &mut self.outputs
    }

    pub fn divergence_mut(&mut self) -> &mut Divergence {
        &mut self.divergence
    }

    pub fn snapshots_mut(&mut self) -> &mut Snapshots {
        &mut self.snapshots
    }
}

/// Questions.
impl State {
    pub fn coordination(&self) -> &Coordination {
        &self.coordination
    }

    pub fn applier(&self) -> &Applier {
        &self.applier
    }

    pub fn outputs(&self) -> &OutputCache {
        &self.outputs
    }

    pub fn divergence(&self) -> &Divergence {
        &self.divergence
    }

    pub fn snapshots(&self) -> &Snapshots {
        &self.snapshots
    }

    /// As of [`Self::processed`].
    pub fn summary(&self) -> &Summary {
        self.applier.summary()
    }

    /// The last entry that the application has finished.
    pub fn processed(&self) -> Index {
        self.applier.processed()
    }

    pub fn has_failed(&self) -> bool {
        self.applier.failure().is_some()
    }

    fn is_running(&self) -> bool {
        !self.has_failed() && self.divergence.stopped_at().is_none()
    }

    pub fn is_quick(&self) -> bool {
        self.applier.is_quick()
    }

    /// The entry as of which the application could answer queries now, if it could.
    pub fn queryable_position(&self, cx: &Context) -> Option<Index> {
        let is_able = self.applier.is_free() && self.is_running() && !self.withholds_outputs(cx);
        self.applier.settled_position().filter(|_| is_able)
    }

    /// Why queries should not wait for this node's application.
    pub fn query_obstacle(&self) -> Option<String> {
        match (self.divergence.stopped_at(), self.applier.failure()) {
            (Some(entries), _) => {
                Some(format!("the application has stopped {}", place_of(entries)))
            }
            (_, Some(failure)) => Some(format!("the application {failure}")),
            _ => self.is_unfit().then(|| "the application is behind the log".into()),
        }
    }

    /// Damage took outputs that only a snapshot covers, so replay cannot make them again.
    pub fn lacks_outputs(&self) -> bool {
        self.outputs.through() < self.processed()
    }

    /// Others would serve clients better.
    pub fn is_unfit(&self) -> bool {
        self.lacks_outputs() || self.divergence.stopped_at().is_some() || self.peer_apps.is_aside()
    }

    /// A processor that is unfit keeps the role if it is alone in its site. The sequencer then
    /// answers for it.
    fn is_answering(&self, cx: &Context) -> bool {
        let processor = cx.node().roster().processor;
        let covers = || {
            self.divergence.has_stopped(cx, processor)
                || self.peer_apps.report(cx, processor).is_some_and(|it| it.is_aside)
        };
        self.divergence.stopped_at().is_none()
            && (cx.node().is_processor() || (cx.is_sequencer() && covers()))
    }

    fn own_window(&self, cx: &Context) -> Option<u32> {
        let is_flowing = self.is_running() && !self.lacks_outputs() && !self.outputs.is_clogged();
        self.applier.window(cx.timeout(), is_flowing)
    }

    /// See [`super::admission::Pressure::window`].
    pub fn window(&self, cx: &Context) -> Option<(Index, u32)> {
        if self.is_answering(cx) {
            return Some((self.processed(), self.own_window(cx)?));
        }
        let report = self.peer_apps.report(cx, cx.node().roster().processor)?;
        Some((report.processed, report.window?))
    }

    /// The newest word on the timers, if any is pending. It is a peer's if this application lags.
    fn timers(&self, cx: &Context) -> Option<Sighting> {
        let own = (self.processed(), self.summary().timers);
        let peers = (own.0 < cx.log().applied()).then(|| self.peer_apps.furthest_timers(cx));
        let newest = peers.flatten().filter(|theirs| theirs.0 > own.0).unwrap_or(own);
        newest.1.next.map(|_| newest)
    }

    fn timers_to_fire(&self, cx: &Context) -> Option<Sighting> {
        let sighting = cx.is_sequencer().then(|| self.timers(cx))?;
        sighting.filter(|_| !cx.has_released_member())
    }

    /// The bytes of outputs that the slowest stage downstream has yet to commit.
    pub fn stage_backlog(&self) -> u64 {
        let slowest = self.coordination.subscriptions().slowest();
        slowest.map_or(0, |consumed| self.summary().processing.consumers.backlog_after(consumed))
    }

    /// Why this node serves no output at all.
    pub fn refusal(&self) -> Option<TailEnd> {
        self.divergence.stopped_at().map(|_| TailEnd::Diverged)
    }

    /// It is catching up, and will soon learn whether its latest outputs are those served before.
    /// Without a sequencer it might never learn, and a lone survivor must still be readable.
    pub fn withholds_outputs(&self, cx: &Context) -> bool {
        self.divergence.is_in_doubt() && cx.node().sequencer().is_some()
    }

    /// The application has failed, and no peer has got further. It waits for their reports first.
    pub fn is_stuck(&self, cx: &Context) -> bool {
        let has_waited = |since| cx.now() >= since + cx.timeout() / 2;
        self.applier.failure().is_some_and(|it| has_waited(it.since()))
            && !self.peer_apps.is_behind()
    }

    /// Readers who have all that this node has should turn to another.
    pub fn is_left_behind(&self, cx: &Context) -> bool {
        self.peer_apps.is_long_aside(cx)
    }

    pub fn conditions(&self, cx: &Context) -> impl Iterator<Item = Condition> + use<> {
        let lacks_outputs = self.lacks_outputs().then(|| {
            let cause = "lacks some of its outputs, and is copying them from the others";
            Condition::new("repairing", cause, "its application goes on once that is done")
                .uncounted()
        });
        let failure = self.applier.failure().map(|failure| {
            let is_fatal = self.is_answering(cx) && self.is_stuck(cx);
            Condition { stops_commits: is_fatal, ..failure.condition() }
        });
        let lag = self.peer_apps.condition(cx, self.processed()).filter(|_| self.is_running());
        let is_held = cx.is_sequencer() && self.timers_to_fire(cx) != self.timers(cx);
        let timers = is_held.then(|| {
            let cause = "fires no timer while a member runs release 0.1.0";
            Condition::new("timers_held", cause, "upgrade that member, or remove it")
        });
        [lacks_outputs, failure, lag, timers].into_iter().flatten()
    }

    pub fn deadline(&self, cx: &Context) -> Duration {
        let firing = self.timers_to_fire(cx).and_then(|it| self.firing.deadline(cx, it));
        let own = [self.applier.deadline(), self.snapshots.deadline(), firing];
        own.into_iter().flatten().fold(self.divergence.deadline(), Duration::min)
    }
}
