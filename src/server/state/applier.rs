//! Feeds the application its entries, one job at a time, and starts it again after a failure.
//!
//! The queue is bounded. What does not fit is read back later, from the core's cache or the journal.

use std::fmt;
use std::time::Duration;

use super::{Applied, Batch};
use crate::protocol::{Entries, Entry, Index};
use crate::server::{AppJob, Context, Job, JournalJob};
use crate::service::{Condition, Skips, Summary};

/// With this weight of entries queued, no more are.
const QUEUE: usize = 1 << 20;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The messages that may wait for an application whose pace is not known, or that is held up.
const FIRST_WINDOW: u32 = 256;
const LEAST_WINDOW: u32 = 4;

pub struct Applier {
    is_quick: bool,
    /// The last entry that the application has had. It goes back with each restore.
    position: Index,
    /// The furthest that it has been, and the state there.
    processed: Index,
    summary: Summary,
    queue: Entries,
    /// The entry after the queue, and the weight of the queue and of the batch that is out.
    next: Index,
    weight: usize,
    is_loading: bool,
    /// When the outstanding job began, and the last entry that it may apply.
    job: Option<(Duration, Index)>,
    /// The last entry that its process has been sent.
    sent: Index,
    /// The application's state is not to be used, and from this time on it may be restored.
    restore_at: Option<Duration>,
    /// When a turn is needed to go on.
    due: Option<Duration>,
    failure: Option<AppFailure>,
    /// When its queries began. It stays until the application has got over one that it died of.
    queried_at: Option<Duration>,
    /// The time taken, and the messages in 1/256, with the older ones counting less.
    pace: (Duration, u64),
}

/// It lasts until the application has got past the place.
#[derive(Debug)]
pub struct AppFailure {
    index: Option<Index>,
    cause: String,
    since: Duration,
    pause: Duration,
}

impl Applier {
    /// For an application that has yet to restore the snapshot at `index`.
    pub fn new(index: Index, summary: Summary, is_quick: bool) -> Self {
        Self {
            is_quick,
            position: index,
            processed: index,
            summary,
            queue: Entries::default(),
            next: index + 1,
            weight: 0,
            is_loading: false,
            job: None,
            sent: index,
            restore_at: Some(Duration::ZERO),
            due: None,
            failure: None,
            queried_at: None,
            pace: (Duration::ZERO, 0),
        }
    }

    pub(super) fn enqueue(&mut self, first: Index, entries: Entries, weight: usize) {
        if first == self.next && self.weight < QUEUE && self.restore_at.is_none() {
            self.next += entries.len() as u64;
            self.weight += weight;
            self.queue.append(entries);
        }
    }

    pub(super) fn on_loaded(&mut self, first: Index, entries: Vec<Entry>) {
        self.is_loading = false;
        let weight = entries.iter().map(Entry::weight).sum();
        self.enqueue(first, entries.into(), weight);
    }

    fn refill(&mut self, cx: &mut Context) {
        let (first, last) = (self.next, cx.log().applied());
        if first > last || self.weight >= QUEUE || self.is_loading {
            return;
        }
        if first < cx.log().first_cached() {
            self.is_loading = true;
            return cx.submit(JournalJob::Load { peer: None, first, last, weight: QUEUE });
        }
        let cached = cx.log().entries_from(first).take((last + 1 - first) as usize);
        let entries = cx.log().share(first, Entry::batch_length(cached, QUEUE));
        let weight = entries.weight();
        self.enqueue(first, entries, weight);
    }

    /// Gives the results if the environment has applied the batch at once.
    pub(super) fn feed(
        &mut self,
        cx: &mut Context,
        held: Option<Index>,
        skipped: Option<Index>,
        is_answering: bool,
    ) -> Option<Applied> {
        if self.restore_at.is_some() {
            return None;
        }
        // Its process has been sent an entry that has since been skipped.
        if self.job.is_none() && skipped.is_some_and(|skipped| skipped <= self.sent) {
            self.discard(cx.now());
            self.due = self.restore_at;
            return None;
        }
        self.due = None;
        self.refill(cx);
        // A skipped entry goes alone, so that a snapshot can follow it at once.
        let alone = skipped.map(|skipped| (skipped - 1).max(self.position + 1));
        let limits = [held.map(|held| held.saturating_sub(1).max(self.sent)), alone];
        let through = limits.into_iter().flatten().fold(self.next - 1, Index::min);
        if self.job.is_some() || self.position >= through {
            return None;
        }
        self.job = Some((cx.now(), through));
        let batch =
            Batch { entries: std::mem::take(&mut self.queue), through, skipped, is_answering };
        if !self.is_quick {
            cx.submit(Job::App(AppJob::Apply(batch)));
            return None;
        }
        cx.environment_mut().apply_now(batch).inspect(|_| self.due = Some(cx.now()))
    }

    /// Something other than time must end the wait.
    pub(super) fn pause(&mut self) -> Option<Applied> {
        self.due = self.due.filter(|_| self.restore_at.is_some());
        None
    }

    /// It gets no more jobs until the node restarts.
    pub(super) fn halt(&mut self) {
        self.discard(Duration::MAX);
        (self.due, self.failure) = (None, None);
    }

    pub(super) fn begin(&mut self, cx: &mut Context, job: AppJob) {
        if matches!(&job, AppJob::Capture { ahead, .. } if !ahead.is_empty()) {
            self.discard(cx.now());
        }
        if matches!(job, AppJob::Query(_)) {
            self.queried_at = Some(cx.now());
        }
        self.job = Some((cx.now(), Index::ZERO));
        cx.submit(Job::App(job));
    }

    /// Gives the time that the job took.
    pub(super) fn on_free(&mut self, now: Duration) -> Duration {
        self.job.take().map_or(Duration::ZERO, |(began, _)| now.saturating_sub(began))
    }

    /// A query is no fault of the node's, so a lost process is started again with no pause.
    pub(super) fn on_queried(&mut self, now: Duration, is_lost: bool) {
        self.on_free(now);
        if is_lost {
            tracing::warn!("a query has ended the application; it will be started again");
            self.discard(now);
        } else {
            self.queried_at = None;
        }
    }

    /// Whether a query has kept it from its messages for `patience`. It would do so on any node.
    pub(super) fn is_held_by_query(&self, now: Duration, patience: Duration) -> bool {
        self.failure.is_none() && self.queried_at.is_some_and(|began| now >= began + patience)
    }

    /// The entry before the batch. None if a restore has made its results moot.
    pub(super) fn on_batch_done(&mut self, now: Duration, applied: &mut Applied) -> Option<Index> {
        let took = self.on_free(now);
        if applied.messages > 0 && applied.failure.is_none() {
            let (time, messages) = self.pace;
            self.pace = (time * 3 / 4 + took, messages * 3 / 4 + applied.messages * 256);
        }
        if self.restore_at.is_some() {
            return None;
        }
        self.weight -= applied.weight;
        if !applied.rest.is_empty() {
            applied.rest.append(std::mem::take(&mut self.queue));
            self.queue = std::mem::take(&mut applied.rest);
        }
        Some(self.position)
    }

    pub(super) fn advance(&mut self, now: Duration, position: Index, applied: Applied) {
        (self.position, self.sent) = (position, position + applied.ahead as u64);
        if position >= self.processed {
            (self.processed, self.summary) = (position, applied.summary);
            self.queried_at = None;
        }
        if self.failure.take_if(|it| it.index <= Some(position)).is_some() {
            tracing::info!(%position, "the application goes on");
        }
        if let Some(cause) = applied.failure {
            // A process may have died of a later message, with answers unflushed. The replay tells.
            let is_again = self.failure.as_ref().is_some_and(|it| it.index == Some(position + 1));
            self.fail(now, (applied.ahead == 0 || is_again).then_some(position + 1), &cause);
        }
    }

    pub(super) fn fail(&mut self, now: Duration, index: Option<Index>, cause: &str) {
        // It goes to terminals, and into the log with a skip.
        let cause = cause.replace(char::is_control, " ");
        let cause = cause[..cause.floor_char_boundary(Skips::LONGEST_CAUSE)].into();
        let earlier = self.failure.as_ref().map(|it| (it.since, LONGEST_PAUSE.min(2 * it.pause)));
        let (since, pause) = earlier.unwrap_or((now, FIRST_PAUSE));
        let failure = self.failure.insert(AppFailure { index, cause, since, pause });
        tracing::error!(?pause, "the application {failure}; it will be started again");
        self.discard(now + pause);
    }

    fn discard(&mut self, restore_at: Duration) {
        (self.queue, self.weight, self.restore_at) = (Entries::default(), 0, Some(restore_at));
        self.sent = Index::ZERO;
    }

    /// A peer's snapshot has taken the place of the entries up to `index`.
    pub(super) fn skip_to(&mut self, index: Index, summary: Summary) {
        (self.position, self.processed, self.summary) = (index, index, summary);
        self.failure = None;
        self.discard(Duration::ZERO);
    }

    pub(super) fn restore_if_due(&mut self, cx: &mut Context, snapshot: Index, skips: &Skips) {
        let Some(due) = self.restore_at.filter(|_| self.job.is_none()) else {
            return self.due = None;
        };
        // A skip that has only just come ends the pause.
        let failed = self.failure.as_ref().and_then(|failure| failure.index);
        if cx.now() < due && failed.is_none_or(|index| skips.next_from(index) != failed) {
            return self.due = Some(due);
        }
        (self.position, self.next) = (snapshot, snapshot + 1);
        (self.restore_at, self.due) = (None, None);
        self.begin(cx, AppJob::Restore(snapshot));
    }

    pub(super) fn on_restored(&mut self) {
        self.job = None;
        self.failure.take_if(|failure| failure.index.is_none());
    }

    pub(super) fn on_superseded(&mut self, now: Duration) {
        self.job = None;
        self.discard(now);
    }

    /// How many messages may wait for it: about as many as it finishes in `timeout`.
    pub(super) fn window(&self, timeout: Duration, is_flowing: bool) -> Option<u32> {
        let (time, messages) = self.pace;
        let paced = timeout.as_nanos() * u128::from(messages) / 256 / time.as_nanos().max(1);
        let paced = paced.clamp(LEAST_WINDOW.into(), u32::MAX.into()) as u32;
        match (is_flowing, messages) {
            (true, _) if self.is_quick => None,
            (_, 0) => Some(FIRST_WINDOW),
            (true, _) => Some(paced),
            (false, _) => Some(paced.min(FIRST_WINDOW)),
        }
    }

    pub(super) fn is_quick(&self) -> bool {
        self.is_quick
    }

    pub(super) fn is_free(&self) -> bool {
        self.job.is_none() && self.sent <= self.position
    }

    pub(super) fn position(&self) -> Index {
        self.position
    }

    /// None while it is being restored, or replays what it has had before.
    pub(super) fn settled_position(&self) -> Option<Index> {
        (self.restore_at.is_none() && self.position == self.processed).then_some(self.position)
    }

    pub(super) fn processed(&self) -> Index {
        self.processed
    }

    pub(super) fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Whether the batch that is out may reach this entry.
    pub fn may_be_applying(&self, index: Index) -> bool {
        self.job.is_some_and(|(_, through)| index <= through)
            || (self.position < index && index <= self.sent)
    }

    pub fn failure(&self) -> Option<&AppFailure> {
        self.failure.as_ref()
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.due
    }
}

impl AppFailure {
    pub fn cause_at(&self, index: Index) -> Option<&str> {
        (self.index == Some(index)).then_some(&self.cause)
    }

    pub(super) fn since(&self) -> Duration {
        self.since
    }

    pub(super) fn condition(&self) -> Condition {
        let mut remedy = "mend the program, which the node keeps trying".to_owned();
        if let Some(index) = self.index {
            remedy += &format!(", or pass over the message with `diarchy skip {{dir}} {index}`");
        }
        Condition::new(
            Condition::APPLICATION_FAILED,
            format!("has an application that {self}"),
            remedy,
        )
    }
}

impl fmt::Display for AppFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index {
            Some(index) => write!(f, "failed at entry {index}: {}", self.cause),
            None => write!(f, "failed: {}", self.cause),
        }
    }
}
