//! The three disk threads.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use mio::Waker;

use super::{ArchiveJob, ArchiveWorker, Chore, Done, Error, Job, JournalJob, JournalWorker};
use crate::storage::Disk;

type Outcome = Result<Done, Error>;

/// The driver bounds these queues: it keeps only a few jobs of each kind outstanding.
pub(super) struct Lanes {
    journal: Sender<JournalJob>,
    archive: Sender<ArchiveJob>,
    chores: Sender<Chore>,
    outcomes: Receiver<Outcome>,
    outstanding: usize,
}

/// The threads' ends of the queues. Jobs wait in them until the threads start.
pub(super) struct Idle {
    journal: Receiver<JournalJob>,
    archive: Receiver<ArchiveJob>,
    chores: Receiver<Chore>,
    outcomes: Sender<Outcome>,
}

impl Lanes {
    pub(super) fn new() -> (Self, Idle) {
        let (journal, archive) = (mpsc::channel(), mpsc::channel());
        let (chores, outcomes) = (mpsc::channel(), mpsc::channel());
        let lanes = Self {
            journal: journal.0,
            archive: archive.0,
            chores: chores.0,
            outcomes: outcomes.1,
            outstanding: 0,
        };
        let idle =
            Idle { journal: journal.1, archive: archive.1, chores: chores.1, outcomes: outcomes.0 };
        (lanes, idle)
    }

    /// A thread ends only after reporting an error, which stops the node, so a failed send is moot.
    pub(super) fn submit(&mut self, job: Job) {
        self.outstanding += usize::from(match job {
            Job::Journal(job) => self.journal.send(job).is_ok(),
            Job::Archive(job) => self.archive.send(job).is_ok(),
            Job::Chore(chore) => self.chores.send(chore).is_ok(),
        });
    }

    pub(super) fn poll(&mut self) -> Option<Outcome> {
        self.outcomes.try_recv().ok().inspect(|_| self.outstanding -= 1)
    }

    /// Lets the outstanding jobs finish, unless the disk hangs for longer than `patience`.
    pub(super) fn drain(&mut self, patience: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + patience;
        while self.outstanding > 0 {
            match self.outcomes.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(outcome) => {
                    self.outstanding -= 1;
                    if let Done::Continue(chore) = outcome? {
                        self.submit(Job::Chore(chore));
                    }
                }
                Err(RecvTimeoutError::Timeout) => return Err(Error::DiskHung(patience)),
                Err(RecvTimeoutError::Disconnected) => return Err(Error::DiskThread),
            }
        }
        Ok(())
    }
}

impl Idle {
    pub(super) fn start<D: Disk>(
        self,
        mut journal: JournalWorker<D>,
        mut archive: ArchiveWorker<D>,
        waker: &Arc<Waker>,
    ) -> io::Result<Vec<thread::JoinHandle<()>>> {
        let disk = journal.disk().clone();
        let (for_chores, mut has_failed) = (disk.clone(), false);
        let archive = move |job| match job {
            ArchiveJob::Read { .. } => archive.perform(job),
            _ if has_failed => Ok(Done::Nothing),
            _ => excuse(&disk, archive.perform(job).inspect_err(|_| has_failed = true)),
        };
        let chores = move |chore: Chore| excuse(&for_chores, chore());
        let report = || (self.outcomes.clone(), waker.clone());
        Ok(vec![
            spawn("journal", report(), self.journal, move |job| journal.perform(job))?,
            spawn("archive", report(), self.archive, archive)?,
            spawn("chores", report(), self.chores, chores)?,
        ])
    }
}

/// A node whose folder is gone stays up to be backed up. Its journal finds that out, and says so.
fn excuse(disk: &impl Disk, outcome: Outcome) -> Outcome {
    match outcome {
        Err(Error::Storage(_)) if !disk.is_in_place() => Ok(Done::Nothing),
        outcome => outcome,
    }
}

fn spawn<J: Send + 'static>(
    name: &str,
    (outcomes, waker): (Sender<Outcome>, Arc<Waker>),
    jobs: Receiver<J>,
    mut perform: impl FnMut(J) -> Outcome + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(move || {
        for job in jobs {
            let outcome = catch_unwind(AssertUnwindSafe(|| perform(job)));
            let outcome = outcome.unwrap_or(Err(Error::DiskThread));
            let failed = outcome.is_err();
            if outcomes.send(outcome).is_err() || waker.wake().is_err() || failed {
                return;
            }
        }
    })
}
