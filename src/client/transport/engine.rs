//! Keeps one conversation going, on another thread, while its users do other things.
//!
//! Every wait on it is a future that needs no runtime. The blocking API parks a thread on the same.

use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{io, mem};

use futures_channel::oneshot;
use futures_lite::future::or;

use super::reactor::{Bell, Place, Sharing, is_on_reactor, lock};
use super::timers::Timers;
use super::{Access, Conversation, Links, Stall, Timer, after, boot_time};
use crate::service::ClientId;

/// Lets a last request, such as a `Close`, reach its node before the link ends.
const LINGER: Duration = Duration::from_millis(3);

/// An outcome, and whoever waits for it.
pub type Completion<T> = (oneshot::Sender<T>, T);

/// What an engine runs.
pub trait Task: Send + 'static {
    type Outcome;

    /// By default it is alone, so that no busy neighbour can make a renewal late.
    const SHARING: Sharing = Sharing::Alone;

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

    /// Whether it may end, once the engine has been dropped.
    fn may_stop(&self, _now: Duration) -> bool {
        true
    }
}

pub struct Engine<T> {
    shared: Arc<Mutex<Shared<T>>>,
    timers: Arc<Timers>,
    bell: Bell,
    /// It disconnects once the links are closed.
    ended: Option<Mutex<mpsc::Receiver<()>>>,
}

struct Shared<T> {
    task: T,
    /// Those who look at the task again after the next turn.
    watchers: Vec<Waker>,
    is_asleep: bool,
    is_stopping: bool,
}

impl<T: Task> Engine<T> {
    pub fn start(access: &Access, make: impl FnOnce(ClientId) -> T) -> io::Result<Self> {
        let place = Place::take(T::SHARING)?;
        let ((registry, token), bell, resolved) = (place.registry(), place.bell(), place.bell());
        let links = Links::new(access, registry, token, move || resolved.ring())?;
        let task = make(links.client());
        let shared = Shared { task, watchers: Vec::new(), is_asleep: false, is_stopping: false };
        let (shared, timers) = (Arc::new(Mutex::new(shared)), Arc::new(Timers::new(bell.clone())));
        let (_ending, ended) = mpsc::channel();
        let mut runner = Runner {
            shared: shared.clone(),
            timers: timers.clone(),
            links,
            closes_at: None,
            _ending,
        };
        place.fill(Box::new(move || {
            panic::catch_unwind(AssertUnwindSafe(|| runner.turn())).unwrap_or_else(|_| {
                runner.timers.abandon();
                None
            })
        }));
        Ok(Self { shared, timers, bell, ended: Some(Mutex::new(ended)) })
    }
}

impl<T> Engine<T> {
    /// Dropping the engine will not wait for its links to close.
    pub fn detach(&mut self) {
        self.ended = None;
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
            self.bell.ring();
        }
    }
}

impl<T> Drop for Engine<T> {
    fn drop(&mut self) {
        let mut shared = lock(&self.shared);
        shared.is_stopping = true;
        self.wake_thread(shared);
        // A waker may drop its task, and so the engine, on the engine's own thread.
        if let Some(ended) = self.ended.take().filter(|_| !is_on_reactor()) {
            let _ = lock(&ended).recv();
        }
    }
}

/// The engine's part on its thread.
struct Runner<T> {
    shared: Arc<Mutex<Shared<T>>>,
    timers: Arc<Timers>,
    links: Links,
    /// The task has ended.
    closes_at: Option<Duration>,
    _ending: mpsc::Sender<()>,
}

impl<T: Task> Runner<T> {
    fn turn(&mut self) -> Option<Duration> {
        self.links.receive(boot_time());
        let until = self.closes_at.unwrap_or_else(|| self.exchange());
        let (now, links) = (boot_time(), &mut self.links);
        if self.closes_at.is_some_and(|at| at <= now || links.is_all_acknowledged()) {
            links.close(now);
            return None;
        }
        Some(links.transmit(now).map_or(until, |at| at.min(until)))
    }

    /// Gives the task's deadline.
    fn exchange(&mut self) -> Duration {
        let mut shared = lock(&self.shared);
        let now = boot_time();
        self.links.exchange(now, shared.task.conversation());
        let (completions, watchers) =
            (shared.task.take_completions(), mem::take(&mut shared.watchers));
        let abandoned = shared.task.take_abandoned();
        let deadline = shared.task.conversation().deadline().unwrap_or(Duration::MAX);
        let deadline = deadline.min(shared.task.next_turn(now));
        self.closes_at = (shared.is_stopping && shared.task.may_stop(now)).then(|| after(LINGER));
        shared.is_asleep = true;
        drop(shared);
        drop(abandoned);
        // A caller that has dropped its future wants no answer.
        completions.into_iter().for_each(|(waiter, outcome)| drop(waiter.send(outcome)));
        watchers.into_iter().for_each(Waker::wake);
        self.closes_at.unwrap_or_else(|| deadline.min(self.timers.fire(now)))
    }
}
