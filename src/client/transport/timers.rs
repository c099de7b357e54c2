//! Timeouts for futures, kept by an engine's thread so that they need no runtime.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::reactor::Bell;
use super::{after, boot_time};

/// The thread looks at its timers at least this often, so a later one need not wake it.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

type Key = (Duration, u64);

pub struct Timers {
    queue: Mutex<Queue>,
    thread: Bell,
}

#[derive(Default)]
struct Queue {
    wakers: BTreeMap<Key, Waker>,
    made: u64,
    is_abandoned: bool,
}

/// Ready from a [`boot_time`] on.
pub struct Timer {
    timers: Arc<Timers>,
    at: Duration,
    key: Option<Key>,
}

impl Timers {
    pub fn new(thread: Bell) -> Self {
        Self { queue: Mutex::default(), thread }
    }

    pub fn timer(self: &Arc<Self>, at: Duration) -> Timer {
        Timer { timers: Arc::clone(self), at, key: None }
    }

    /// Wakes those that are due, and says when to call again.
    pub fn fire(&self, now: Duration) -> Duration {
        let mut queue = self.lock();
        let due: Vec<_> = queue.wakers.extract_if(..=(now, u64::MAX), |_, _| true).collect();
        let next = queue.wakers.first_key_value().map_or(Duration::MAX, |(&(at, _), _)| at);
        drop(queue);
        due.into_iter().for_each(|(_, waker)| waker.wake());
        next.min(now + LONGEST_SLEEP)
    }

    /// The thread has panicked. Whoever waits on it panics too, and does not wait for ever.
    pub fn abandon(&self) {
        self.lock().is_abandoned = true;
        self.fire(Duration::MAX - LONGEST_SLEEP);
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let Self { timers, at, key } = &mut *self;
        // Under the lock, or the thread could fire this timer between the look and the insert.
        let mut queue = timers.lock();
        assert!(!queue.is_abandoned, "the client's thread has panicked");
        if boot_time() >= *at {
            return Poll::Ready(());
        }
        queue.made += 1;
        let key = *key.get_or_insert((*at, queue.made));
        let replaced = queue.wakers.insert(key, context.waker().clone());
        drop(queue);
        if replaced.is_none() && *at < after(LONGEST_SLEEP) {
            timers.thread.ring();
        }
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // Dropping a waker can drop its task, so the lock is released first.
        drop(self.key.map(|key| self.timers.lock().wakers.remove(&key)));
    }
}
