//! Does the application's jobs.

use std::io::BufReader;
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;

use super::BLOCK;
use crate::protocol::{Checkpoint, Entries, Entry, Index, Kind, Txid};
use crate::server::jobs::CopyReader;
use crate::server::{AppJob, Done, Error, StateDone};
use crate::service::{
    Answer, Application, Capture, ClientId, Coordination, Digest, Failure, Found, MAX_MESSAGE,
    Outputs, Page, Service, Summary,
};
use crate::storage::{Disk, Draft, Snapshot, Snapshots};
use crate::wire::LinkId;

/// A batch ends once it has given this many runs of outputs.
const MOST_RUNS: usize = 16;

/// An application's reason for not answering a query is cut to this many bytes.
const LONGEST_REASON: usize = 1024;

/// How much of a copy a backup is sent for each request.
const COPY_PART: usize = 1 << 20;

pub struct Runner<D: Disk> {
    service: Service,
    disk: D,
    snapshots: Snapshots<D>,
    /// The node's own `app_settings`, with which a new process is started.
    settings: String,
    founding: Checkpoint,
    /// The last entry applied.
    checkpoint: Checkpoint,
    /// The image to go back to while there is no snapshot.
    initial: Option<Result<Vec<u8>, String>>,
    /// It has failed, or run ahead of the log.
    is_spoilt: bool,
    /// How many of the next entries its process has been sent.
    ahead: usize,
    outputs: Outputs,
}

/// The entries that follow the last one applied.
pub struct Batch {
    pub(super) entries: Entries,
    /// None after this one is applied.
    pub(super) through: Index,
    pub(super) skipped: Option<Index>,
    /// If not, no answer is kept. A client asks again when another node takes that role.
    pub(super) is_answering: bool,
}

pub struct Applied {
    runs: Vec<Run>,
    /// The entries that it did not reach, and the weight of those that it did.
    pub(super) rest: Entries,
    pub(super) weight: usize,
    pub(super) summary: Summary,
    /// How many of the rest a process has been sent. It can do nothing else until it has had those.
    pub(super) ahead: usize,
    /// How many of the entries were messages for the application.
    pub messages: u64,
    /// How the application failed on the entry that follows.
    pub failure: Option<String>,
}

/// The results of consecutive entries, whose outputs fill about a block.
pub(super) struct Run {
    pub(super) results: Vec<EntryResult>,
    pub(super) answers: Vec<(ClientId, Answer)>,
    pub(super) page: Page,
}

pub(super) struct EntryResult {
    pub(super) checksum: Digest,
    /// Where its outputs end in the page.
    pub(super) end: usize,
    pub(super) has_answer: bool,
}

impl Applied {
    pub(super) fn take_runs(&mut self) -> Vec<Run> {
        take(&mut self.runs)
    }
}

/// All of a stored snapshot that the event loop needs.
pub struct Outline {
    checkpoint: Checkpoint,
    size: u64,
    state: (Coordination, Summary),
}

impl Outline {
    pub fn read<D: Disk>(mut snapshot: Snapshot<D>) -> Result<Self, Error> {
        let size = snapshot.remaining();
        let state = Service::outline(&mut snapshot).map_err(Error::Snapshot)?;
        Ok(Self { checkpoint: snapshot.checkpoint, size, state })
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn into_state(self) -> (Coordination, Summary) {
        self.state
    }
}

impl<D: Disk> Runner<D> {
    pub fn new(
        application: Box<dyn Application>,
        settings: String,
        founding: Checkpoint,
        disk: D,
        snapshots: Snapshots<D>,
    ) -> Self {
        Self {
            service: Service::new(application),
            disk,
            snapshots,
            settings,
            checkpoint: founding.clone(),
            founding,
            initial: None,
            is_spoilt: false,
            ahead: 0,
            outputs: Outputs::default(),
        }
    }

    pub fn perform(
        &mut self,
        job: AppJob,
        should_yield: impl FnMut() -> bool,
    ) -> Result<Done, Error> {
        let done = match job {
            AppJob::Apply(batch) => Ok(StateDone::Applied(self.apply(batch, should_yield).into())),
            AppJob::Restore(index) => {
                match (index > Index::ZERO).then(|| self.snapshots.load(index)).transpose() {
                    Err(_) if self.snapshots.list()?.first() > Some(&index) => {
                        Ok(StateDone::Superseded)
                    }
                    loaded => {
                        let snapshot = loaded?;
                        self.attempt(|it| it.restore(snapshot)).map(|()| StateDone::Restored)
                    }
                }
            }
            AppJob::Query(queries) => return Ok(self.query(&queries, should_yield)),
            AppJob::Snapshot => self.attempt(Self::snapshot),
            AppJob::Capture { link, ahead, in_memory } => {
                self.attempt(|runner| runner.capture(link, &ahead, in_memory))
            }
        };
        Ok(Done::State(done.unwrap_or_else(StateDone::Failed)))
    }

    pub fn apply(&mut self, batch: Batch, mut should_yield: impl FnMut() -> bool) -> Applied {
        let Batch { entries: mut rest, through, skipped, is_answering } = batch;
        skipped.into_iter().for_each(|index| self.service.pass_over(index));
        let (mut runs, mut results) = (Vec::new(), Vec::with_capacity(rest.len().min(1024)));
        let mut answers = Vec::with_capacity(if is_answering { results.capacity() } else { 0 });
        let (mut weight, before) = (0, self.service.messages());
        let (start, mut entries) = (self.checkpoint.last.index, rest.iter());
        // A batch that finishes what the last began ends there, so that other jobs get their turn.
        let (is_process, is_finishing) = (self.service.application().is_process(), self.ahead > 0);
        let outcome = self.attempt(|Self { service, checkpoint, outputs, ahead, .. }| {
            while checkpoint.last.index < through && !(is_finishing && *ahead == 0) {
                let index = checkpoint.last.index + 1;
                if is_process && *ahead == 0 {
                    let count = (through - checkpoint.last.index) as usize;
                    *ahead = service.send_ahead(index, entries.clone().take(count));
                }
                let Some(entry) = entries.next() else { break };
                *ahead = ahead.saturating_sub(1);
                let answer = service.apply(index, entry, outputs)?;
                let answer = answer.filter(|(_, it)| is_answering && !it.needs_no_application());
                let (checksum, has_answer) = (service.processing().checksum, answer.is_some());
                results.push(EntryResult { checksum, end: outputs.size(), has_answer });
                answers.extend(answer);
                weight += entry.weight();
                checkpoint.last = Txid { term: entry.term, index };
                if let Kind::Roster(roster) = &entry.kind {
                    checkpoint.roster = roster.clone();
                }
                if outputs.size() >= BLOCK {
                    let page = outputs.take(index);
                    let is_huge = page.records.len() > MOST_RUNS * BLOCK / 4;
                    runs.push(Run {
                        results: take(&mut results),
                        answers: take(&mut answers),
                        page,
                    });
                    if is_huge || runs.len() == MOST_RUNS {
                        break;
                    }
                }
                if should_yield() {
                    break;
                }
            }
            Ok(())
        });
        drop(entries);
        rest.skip((self.checkpoint.last.index - start) as usize);
        // A message that failed may have left some outputs.
        self.outputs.truncate(results.last().map_or(0, |result| result.end));
        runs.push(Run { results, answers, page: self.outputs.take(self.checkpoint.last.index) });
        let (summary, messages) = (self.service.summary(), self.service.messages() - before);
        Applied { runs, rest, weight, summary, ahead: self.ahead, messages, failure: outcome.err() }
    }

    /// It ends early once it has about a message's worth of answers.
    fn query(&mut self, queries: &[Bytes], mut should_yield: impl FnMut() -> bool) -> Done {
        let (mut found, mut size, mut is_lost) = (Vec::new(), 0, false);
        for query in queries {
            // A panic leaves the state whole, since a query only reads it.
            let outcome = guarded(|| {
                let asked = self.service.configured().and_then(|it| it.query_process(query));
                asked.inspect_err(|_| is_lost = true)?
            });
            let answer = match outcome {
                Ok(reply) if reply.len() <= MAX_MESSAGE => Found::Reply(reply),
                Ok(_) => Found::Failed("the application's answer is longer than 1 MiB".into()),
                Err(why) => Found::Failed(why[..why.floor_char_boundary(LONGEST_REASON)].into()),
            };
            size += answer.size();
            found.push(answer);
            if is_lost || size >= MAX_MESSAGE || should_yield() {
                break;
            }
        }
        self.is_spoilt |= is_lost;
        Done::Queried { index: self.checkpoint.last.index, found, is_lost }
    }

    fn attempt<T>(
        &mut self,
        call: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, String> {
        guarded(|| call(self)).inspect_err(|_| self.is_spoilt = true)
    }

    fn restore(&mut self, snapshot: Option<Snapshot<D>>) -> Result<(), Failure> {
        let application = self.service.application();
        let is_ahead = take(&mut self.ahead) > 0;
        if (take(&mut self.is_spoilt) || is_ahead) && application.is_process() {
            application.respawn()?;
            application.configure(&self.settings)?;
        }
        if let Some(snapshot) = snapshot {
            let length = snapshot.remaining();
            (self.checkpoint, self.initial) = (snapshot.checkpoint.clone(), None);
            let mut image = BufReader::with_capacity(1 << 20, snapshot);
            return self.service.restore_from(&mut image, length);
        }
        match &self.initial {
            _ if application.is_process() => {}
            Some(Ok(image)) => application.restore_from(&mut &image[..], image.len() as u64)?,
            Some(Err(why)) => return Err(format!("it has no snapshot to go back to: {why}").into()),
            None => {
                let mut image = Vec::new();
                let taken = guarded(|| application.snapshot_to(&mut image)?.write_to(&mut image));
                self.initial = Some(taken.map(|()| image));
            }
        }
        self.service.reset();
        self.checkpoint = self.founding.clone();
        Ok(())
    }

    fn snapshot(&mut self) -> Result<StateDone, Failure> {
        let (index, snapshots) = (self.checkpoint.last.index, self.snapshots.clone());
        let mut draft = snapshots.begin(&self.checkpoint);
        let head = draft.size();
        let rest = self.service.snapshot_to(&mut draft)?;
        let store = move || {
            let size = match guarded(|| rest.write_to(&mut draft))
                .map(|()| draft.size().saturating_sub(head))
            {
                Ok(size) => match snapshots.finish(draft, index) {
                    Err(error) if error.is_disk_full() => Err("its disk has no room for it".into()),
                    stored => Ok(stored.map(|()| size)?),
                },
                Err(why) => Err(format!("its application could not encode it: {why}")),
            };
            Ok(Done::State(StateDone::SnapshotStored { index, size }))
        };
        Ok(StateDone::Snapshotted(index, Box::new(store)))
    }

    /// A lost processor may have committed the entries `ahead`, and answered for them.
    fn capture(
        &mut self,
        link: LinkId,
        ahead: &[Entry],
        in_memory: bool,
    ) -> Result<StateDone, Failure> {
        let (committed, mut last) = (self.checkpoint.last.index, self.checkpoint.last);
        let mut outputs = Outputs::default();
        self.is_spoilt |= !ahead.is_empty();
        for entry in ahead {
            last = Txid { term: entry.term, index: last.index + 1 };
            self.service.apply(last.index, entry, &mut outputs)?;
        }
        let copy = Draft::new(self.disk.clone());
        let mut copy = if in_memory { copy.in_memory() } else { copy };
        let rest = self.service.snapshot_to(&mut copy)?;
        let finish = move || {
            rest.write_to(&mut copy)?;
            let image_size = copy.size();
            copy.append(&outputs.take(last.index).records);
            copy.check()?;
            let capture = Capture { committed, last, image_size, size: copy.size() };
            let reader: CopyReader = Box::new(move |offset| Ok(copy.read(offset, COPY_PART)?));
            Ok((capture, reader))
        };
        Ok(StateDone::Captured(Box::new(move || {
            Ok(Done::Captured { link, copy: guarded(finish) })
        })))
    }
}

/// Runs the user's code, and gives a failure or a panic in words.
fn guarded<T>(call: impl FnOnce() -> Result<T, Failure>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(outcome) => outcome.map_err(|failure| failure.to_string()),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            Err(format!("it panicked: {}", text.unwrap_or("with no message")))
        }
    }
}
