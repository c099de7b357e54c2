//! The threads that do the driver's jobs.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use mio::Waker;

use crate::server::disk::JournalWorker;
use crate::server::state::Runner;
use crate::server::{Applied, ArchiveJob, Batch, Done, Error, Job, JournalJob, Workers};
use crate::storage::{Disk, Files};

/// A batch ends after this long, so that a slow application's replies go out as it gives them.
const TIME_SLICE: Duration = Duration::from_millis(2);

/// A flush of up to this weight may be kept back, if the last such took no longer than `QUICK`.
const SMALL_FLUSH: usize = 16 << 10;
const QUICK: Duration = Duration::from_millis(1);

const JOURNAL: usize = 0;
const APPLICATION: usize = 3;

type Outcome = (usize, Result<Done, Error>);
type Worker = Box<dyn FnMut(Job) -> Result<Done, Error> + Send>;

/// The driver bounds these queues: it keeps only a few jobs of each kind outstanding.
pub(super) struct Threads {
    queues: Vec<Sender<Job>>,
    outcomes: Receiver<Outcome>,
    outstanding: [usize; Job::THREADS.len()],
    /// None once the threads are to end.
    local: Option<Local>,
    /// A lone write's flush, which is not worth two hops between threads.
    kept: Option<JournalJob>,
    /// When the small flush that is outstanding was submitted, and how long the last one took.
    flush_began: Option<Instant>,
    last_flush: Duration,
    /// Jobs wait in the queues until the node is sure to run.
    unstarted: Vec<(Receiver<Job>, Worker, Sender<Outcome>)>,
}

/// The workers that the event loop may use itself, while their threads have no job.
struct Local {
    runner: Arc<Mutex<Runner<Files>>>,
    journal: Arc<Mutex<JournalWorker<Files>>>,
    report: Sender<Outcome>,
}

/// A flush for the caller's own thread.
pub(super) struct KeptFlush {
    job: JournalJob,
    journal: Arc<Mutex<JournalWorker<Files>>>,
    report: Sender<Outcome>,
}

impl KeptFlush {
    /// Calls `on_begun` once no later job can overtake it. [`Threads::poll`] gives the outcome.
    pub(super) fn run(self, on_begun: impl FnOnce()) {
        let mut journal = lock(&self.journal);
        on_begun();
        // Nobody listens if the node has stopped meanwhile.
        let _ = self.report.send((JOURNAL, guarded(|| journal.perform(self.job))));
    }
}

impl Threads {
    pub(super) fn new(workers: Workers<Files>, disk: &Files) -> Self {
        let Workers { journal, mut archive, runner } = workers;
        let (runner, journal) = (Arc::new(Mutex::new(runner)), Arc::new(Mutex::new(journal)));
        let (report, outcomes) = mpsc::channel();
        let local = Some(Local {
            runner: runner.clone(),
            journal: journal.clone(),
            report: report.clone(),
        });
        let mut has_failed = false;
        let [for_archive, for_background, for_runner] = [(); 3].map(|()| disk.clone());
        let workers: [Worker; 4] = [
            Box::new(move |job| {
                if let Job::Journal(job) = job {
                    lock(&journal).perform(job)
                } else {
                    unreachable!()
                }
            }),
            Box::new(move |job| match job {
                Job::Archive(job @ ArchiveJob::ReadForTail { .. }) => archive.perform(job),
                Job::Archive(job) if !has_failed => {
                    excuse(&for_archive, archive.perform(job).inspect_err(|_| has_failed = true))
                }
                _ => Ok(Done::Nothing),
            }),
            Box::new(move |job| {
                if let Job::Background(job) = job {
                    excuse(&for_background, job())
                } else {
                    unreachable!()
                }
            }),
            Box::new(move |job| {
                let (Job::App(job), began) = (job, Instant::now()) else { unreachable!() };
                excuse(&for_runner, lock(&runner).perform(job, || began.elapsed() >= TIME_SLICE))
            }),
        ];
        let connect = |worker| {
            let (queue, jobs) = mpsc::channel();
            (queue, (jobs, worker, report.clone()))
        };
        let (queues, unstarted) = workers.into_iter().map(connect).unzip();
        let (kept, flush_began, last_flush) = (None, None, Duration::MAX);
        Self {
            queues,
            outcomes,
            outstanding: [0; _],
            local,
            kept,
            flush_began,
            last_flush,
            unstarted,
        }
    }

    pub(super) fn start(&mut self, waker: &Arc<Waker>) -> io::Result<()> {
        for (number, (jobs, mut perform, report)) in self.unstarted.drain(..).enumerate() {
            let waker = waker.clone();
            thread::Builder::new().name(Job::THREADS[number].into()).spawn(move || {
                for job in jobs {
                    let outcome = guarded(|| perform(job));
                    let failed = outcome.is_err();
                    if report.send((number, outcome)).is_err() || waker.wake().is_err() || failed {
                        break;
                    }
                }
                // The folder's lock goes before `finish` hears of the end.
                drop(perform);
                drop(report);
            })?;
        }
        Ok(())
    }

    /// Follow it with [`Self::take_kept`] or [`Self::send_kept`] before waiting.
    pub(super) fn submit(&mut self, job: Job) {
        let Job::Journal(job) = job else { return self.send(job) };
        self.send_kept();
        if let JournalJob::Flush { write, applied } = &job
            && write.entries.weight() <= SMALL_FLUSH
        {
            self.flush_began = Some(Instant::now());
            // While earlier entries are under way, the loop has better things to do than wait.
            let is_lone = write.first == *applied + 1 && self.outstanding[JOURNAL] == 0;
            if is_lone && self.last_flush <= QUICK {
                return self.kept = Some(job);
            }
        }
        self.send(job.into());
    }

    /// A thread ends only after reporting an error, which stops the node, so a failed send is moot.
    fn send(&mut self, job: Job) {
        let thread = job.thread();
        self.outstanding[thread] += usize::from(self.queues[thread].send(job).is_ok());
    }

    pub(super) fn send_kept(&mut self) {
        self.kept.take().into_iter().for_each(|job| self.send(job.into()));
    }

    pub(super) fn take_kept(&mut self) -> Option<KeptFlush> {
        let (Local { journal, report, .. }, job) = (self.local.as_ref()?, self.kept.take()?);
        self.outstanding[JOURNAL] += 1;
        Some(KeptFlush { job, journal: journal.clone(), report: report.clone() })
    }

    pub(super) fn apply_now(&mut self, batch: Batch) -> Option<Applied> {
        Some(lock(&self.local.as_ref()?.runner).apply(batch, || false))
    }

    pub(super) fn poll(&mut self) -> Option<Result<Done, Error>> {
        let (thread, outcome) = self.outcomes.try_recv().ok()?;
        self.outstanding[thread] -= 1;
        if let Some(began) = self.flush_began.take_if(|_| thread == JOURNAL) {
            self.last_flush = began.elapsed();
        }
        Some(outcome)
    }

    /// Lets the disk finish, and the threads end, unless that takes longer than `patience`. They
    /// hold the data folder's lock, which the caller may want next.
    pub(super) fn finish(&mut self, patience: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + patience;
        self.send_kept();
        loop {
            let is_disk_idle = self.outstanding[..APPLICATION].iter().all(|&count| count == 0);
            if is_disk_idle {
                (self.queues, self.local) = (Vec::new(), None);
            }
            match self.outcomes.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok((thread, outcome)) => {
                    self.outstanding[thread] -= 1;
                    if let Done::Continue(job) = outcome? {
                        self.submit(Job::Background(job));
                    }
                }
                // An application that hangs has nothing that a restart needs.
                Err(_) if is_disk_idle => return Ok(()),
                Err(RecvTimeoutError::Timeout) => return Err(Error::DiskHung(patience)),
                Err(RecvTimeoutError::Disconnected) => return Err(Error::DiskThread),
            }
        }
    }
}

fn guarded(job: impl FnOnce() -> Result<Done, Error>) -> Result<Done, Error> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or(Err(Error::DiskThread))
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A node whose folder is gone stays up to be backed up. Its journal finds that out, and says so.
fn excuse(disk: &impl Disk, outcome: Result<Done, Error>) -> Result<Done, Error> {
    match outcome {
        Err(Error::Storage(_)) if !disk.is_in_place() => Ok(Done::Nothing),
        outcome => outcome,
    }
}
