//! A thread that keeps one conversation going while its users do other things.
//!
//! Every wait on it is a future that needs no runtime. The blocking API parks a thread on the same.

use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use futures_channel::oneshot;
use futures_lite::future::or;

use super::timers::Timers;
use super::{Access, Connection, Conversation, Stall, Timer, after, boot_time};
use crate::service::ClientId;

/// Lets a last request, such as a `Close`, reach its node before the link ends.
const LINGER: Duration = Duration::from_millis(3);

/// An outcome, and whoever waits for it.
pub type Completion<T> = (oneshot::Sender<T>, T);

/// What an engine runs.
pub trait Task: Send + 'static {
    type Outcome;

    fn conversation(&mut self) -> &mut dyn Conversation;

    /// Called after each turn. They are delivered outside the lock.
    fn take_completions(&mut self) -> Vec<Completion<Self::Outcome>> {
        Vec::new()
    }

    /// Those who will get no outcome. Dropping them wakes them, so that too is done outside the lock.
    fn take_abandoned(&mut self) -> Vec<oneshot::Sender<Self::Outcome>> {
        Vec::new()
    }

    /// When it needs a turn, besides the conversation's deadline.
    fn next_turn(&self, _now: Duration) -> Duration {
        Duration::MAX
    }

    /// Whether the thread may end, once the engine has been dropped.
    fn may_stop(&self, _now: Duration) -> bool {
        true
    }
}

pub struct Engine<T> {
    shared: Arc<Mutex<Shared<T>>>,
    timers: Arc<Timers>,
    waker: Arc<mio::Waker>,
    thread: Option<JoinHandle<()>>,
}

struct Shared<T> {
    task: T,
    /// Those who look at the task again after the next turn.
    watchers: Vec<Waker>,
    is_asleep: bool,
    is_stopping: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Task> Engine<T> {
    pub fn start(access: &Access, make: impl FnOnce(ClientId) -> T) -> io::Result<Self> {
        let mut connection = Connection::new(access)?;
        let (task, waker) = (make(connection.links().client()), connection.waker());
        let shared = Shared { task, watchers: Vec::new(), is_asleep: false, is_stopping: false };
        let (shared, timers) = (Arc::new(Mutex::new(shared)), Arc::new(Timers::new(waker.clone())));
        let theirs = (Arc::clone(&shared), Arc::clone(&timers));
        let thread = thread::Builder::new().name("diarchy-client".into()).spawn(move || {
            let run = AssertUnwindSafe(|| run(&theirs.0, &theirs.1, connection));
            panic::catch_unwind(run).unwrap_or_else(|_| theirs.1.abandon());
        })?;
        Ok(Self { shared, timers, waker, thread: Some(thread) })
    }
}

impl<T> Engine<T> {
    /// Dropping the engine will not wait for its thread to end.
    pub fn detach(&mut self) {
        self.thread = None;
    }

    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&lock(&self.shared).task)
    }

    /// Changes the task, and has the thread act on that.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut shared = lock(&self.shared);
        let result = change(&mut shared.task);
        self.wake_thread(shared);
        result
    }

    pub fn timer(&self, at: Duration) -> Timer {
        self.timers.timer(at)
    }

    /// None if the future is not ready within `patience`. One that is ready at once costs no timer.
    pub async fn within<R>(&self, patience: Duration, work: impl Future<Output = R>) -> Option<R> {
        or(async { Some(work.await) }, async {
            self.timer(after(patience)).await;
            None
        })
        .await
    }

    /// Tries `change` now and after each turn, until it gives something or `patience` runs out.
    pub async fn until<R>(
        &self,
        patience: Duration,
        mut change: impl FnMut(&mut T) -> Option<R>,
    ) -> Option<R> {
        let attempt = poll_fn(|context| {
            let mut shared = lock(&self.shared);
            let Some(result) = change(&mut shared.task) else {
                if !shared.watchers.last().is_some_and(|last| last.will_wake(context.waker())) {
                    shared.watchers.push(context.waker().clone());
                }
                return Poll::Pending;
            };
            self.wake_thread(shared);
            Poll::Ready(result)
        });
        self.within(patience, attempt).await
    }

    /// Like [`Self::until`], for news that may be long in coming. `Err(None)` from `look` says that
    /// all is well, so `patience` counts only an unbroken stall. It also looks at the time `also_at`.
    pub async fn follow<R>(
        &self,
        patience: Duration,
        also_at: Duration,
        mut look: impl FnMut(&mut T) -> Result<R, Option<Stall>>,
    ) -> Result<R, Stall> {
        let mut give_up_at = after(patience);
        loop {
            let now = boot_time();
            let next_look = if now < also_at { also_at.min(give_up_at) } else { give_up_at };
            let pause = next_look.saturating_sub(now).max(Duration::from_millis(1));
            let outcome = self.until(pause, |task| match look(task) {
                Ok(found) => Some(Ok(found)),
                Err(Some(stall))
                    if stall == Stall::Superseded
                        || stall.forbidden().is_some()
                        || boot_time() >= give_up_at =>
                {
                    Some(Err(stall))
                }
                Err(Some(_)) => None,
                Err(None) => {
                    give_up_at = after(patience);
                    None
                }
            });
            if let Some(outcome) = outcome.await {
                return outcome;
            }
        }
    }

    /// A burst of changes costs one wake.
    fn wake_thread(&self, mut shared: MutexGuard<Shared<T>>) {
        let was_asleep = mem::take(&mut shared.is_asleep);
        drop(shared);
        if was_asleep {
            // If this fails, the thread still wakes for its timers.
            let _ = self.waker.wake();
        }
    }
}

impl<T> Drop for Engine<T> {
    fn drop(&mut self) {
        let mut shared = lock(&self.shared);
        shared.is_stopping = true;
        self.wake_thread(shared);
        // A waker may drop its task, and so the engine, on the engine's own thread.
        self.thread
            .take()
            .filter(|it| it.thread().id() != thread::current().id())
            .map(|it| it.join());
    }
}

fn run<T: Task>(shared: &Mutex<Shared<T>>, timers: &Timers, mut connection: Connection) {
    loop {
        let mut shared = lock(shared);
        let now = boot_time();
        connection.links().exchange(now, shared.task.conversation());
        let (completions, watchers) =
            (shared.task.take_completions(), mem::take(&mut shared.watchers));
        let abandoned = shared.task.take_abandoned();
        let deadline = shared.task.conversation().deadline().unwrap_or(Duration::MAX);
        let deadline = deadline.min(shared.task.next_turn(now));
        let stops = shared.is_stopping && shared.task.may_stop(now);
        shared.is_asleep = true;
        drop(shared);
        drop(abandoned);
        // A caller that has dropped its future wants no answer.
        completions.into_iter().for_each(|(waiter, outcome)| drop(waiter.send(outcome)));
        watchers.into_iter().for_each(Waker::wake);
        if stops {
            break;
        }
        let until = deadline.min(timers.fire(now));
        connection.wait(until).expect("a poll that exists can be waited on");
    }
    let until = after(LINGER);
    while !connection.links().is_all_acknowledged()
        && boot_time() < until
        && connection.wait(until).is_ok()
    {}
}
