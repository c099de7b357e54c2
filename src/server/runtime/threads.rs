//! The threads that do the driver's jobs.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use mio::Waker;

use crate::server::state::Runner;
use crate::server::{Applied, ArchiveJob, Batch, Done, Error, Job, Workers};
use crate::storage::{Disk, Files};

/// A batch ends after this long, so that a slow application's replies go out as it gives them.
const TIME_SLICE: Duration = Duration::from_millis(2);

const APPLICATION: usize = 3;

type Outcome = (usize, Result<Done, Error>);
type Worker = Box<dyn FnMut(Job) -> Result<Done, Error> + Send>;

/// The driver bounds these queues: it keeps only a few jobs of each kind outstanding.
pub(super) struct Threads {
    queues: Vec<Sender<Job>>,
    outcomes: Receiver<Outcome>,
    outstanding: [usize; Job::THREADS.len()],
    /// Never contended, since the application has one job at a time.
    runner: Option<Arc<Mutex<Runner<Files>>>>,
    /// Jobs wait in the queues until the node is sure to run.
    unstarted: Vec<(Receiver<Job>, Worker, Sender<Outcome>)>,
}

impl Threads {
    pub(super) fn new(workers: Workers<Files>, disk: &Files) -> Self {
        let Workers { mut journal, mut archive, runner } = workers;
        let (runner, mut has_failed) = (Arc::new(Mutex::new(runner)), false);
        let shared = runner.clone();
        let [for_archive, for_background, for_runner] = [(); 3].map(|()| disk.clone());
        let workers: [Worker; 4] = [
            Box::new(move |job| {
                if let Job::Journal(job) = job { journal.perform(job) } else { unreachable!() }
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
                excuse(&for_runner, lock(&shared).perform(job, || began.elapsed() >= TIME_SLICE))
            }),
        ];
        let (report, outcomes) = mpsc::channel();
        let connect = |worker| {
            let (queue, jobs) = mpsc::channel();
            (queue, (jobs, worker, report.clone()))
        };
        let (queues, unstarted) = workers.into_iter().map(connect).unzip();
        Self { queues, outcomes, outstanding: [0; _], runner: Some(runner), unstarted }
    }

    pub(super) fn start(&mut self, waker: &Arc<Waker>) -> io::Result<()> {
        for (number, (jobs, mut perform, report)) in self.unstarted.drain(..).enumerate() {
            let waker = waker.clone();
            thread::Builder::new().name(Job::THREADS[number].into()).spawn(move || {
                for job in jobs {
                    let outcome = catch_unwind(AssertUnwindSafe(|| perform(job)));
                    let outcome = outcome.unwrap_or(Err(Error::DiskThread));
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

    /// A thread ends only after reporting an error, which stops the node, so a failed send is moot.
    pub(super) fn submit(&mut self, job: Job) {
        let thread = job.thread();
        self.outstanding[thread] += usize::from(self.queues[thread].send(job).is_ok());
    }

    pub(super) fn apply_now(&mut self, batch: Batch) -> Option<Applied> {
        Some(lock(self.runner.as_ref()?).apply(batch, || false))
    }

    pub(super) fn poll(&mut self) -> Option<Result<Done, Error>> {
        let (thread, outcome) = self.outcomes.try_recv().ok()?;
        self.outstanding[thread] -= 1;
        Some(outcome)
    }

    /// Lets the disk finish, and the threads end, unless that takes longer than `patience`. They
    /// hold the data folder's lock, which the caller may want next.
    pub(super) fn finish(&mut self, patience: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + patience;
        loop {
            let is_disk_idle = self.outstanding[..APPLICATION].iter().all(|&count| count == 0);
            if is_disk_idle {
                (self.queues, self.runner) = (Vec::new(), None);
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

fn lock(runner: &Mutex<Runner<Files>>) -> MutexGuard<'_, Runner<Files>> {
    runner.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A node whose folder is gone stays up to be backed up. Its journal finds that out, and says so.
fn excuse(disk: &impl Disk, outcome: Result<Done, Error>) -> Result<Done, Error> {
    match outcome {
        Err(Error::Storage(_)) if !disk.is_in_place() => Ok(Done::Nothing),
        outcome => outcome,
    }
}
