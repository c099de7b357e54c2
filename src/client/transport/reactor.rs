//! A thread that gives connections their turns.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use std::{io, mem, process, thread};

use ahash::AHashMap;
use mio::{Poll, Registry, Token, Waker};

use super::{Agenda, boot_time};

thread_local! {
    static IS_REACTOR: Cell<bool> = const { Cell::new(false) };
}

/// Those that busy connections share, and the process that started them: a fork has no threads.
static POOL: Mutex<(u32, Vec<Weak<Reactor>>)> = Mutex::new((0, Vec::new()));

/// Takes a turn, and says when the next is due. None ends it.
pub type Member = Box<dyn FnMut() -> Option<Duration> + Send>;

/// Whether a connection has its thread to itself.
#[derive(Clone, Copy)]
pub enum Sharing {
    Alone,
    /// With a thread for each, a program with many connections would mostly switch between them.
    Pooled,
}

struct Reactor {
    registry: Registry,
    waker: Waker,
    inbox: Mutex<Inbox>,
}

#[derive(Default)]
struct Inbox {
    joining: Vec<(usize, Member)>,
    due: Vec<usize>,
    is_asleep: bool,
    /// How many places have been given out, and how many of them are still held.
    given: usize,
    held: usize,
}

/// A connection's place on a thread. The thread ends with the last of its places.
pub struct Place(Bell);

/// Asks for a turn, from any thread.
#[derive(Clone)]
pub struct Bell {
    reactor: Arc<Reactor>,
    number: usize,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Such a thread must not wait for a connection to end.
pub fn is_on_reactor() -> bool {
    IS_REACTOR.get()
}

impl Place {
    pub fn take(sharing: Sharing) -> io::Result<Self> {
        if let Sharing::Alone = sharing {
            return Self::on_new_thread();
        }
        let (owner, pool) = &mut *lock(&POOL);
        if mem::replace(owner, process::id()) != process::id() {
            pool.clear();
        }
        pool.retain(|reactor| reactor.upgrade().is_some_and(|it| lock(&it.inbox).held > 0));
        let is_full = pool.len() >= thread::available_parallelism().map_or(1, usize::from);
        let idlest = pool.iter().filter_map(Weak::upgrade).min_by_key(|it| lock(&it.inbox).held);
        if let Some(reactor) = idlest.filter(|_| is_full)
            && let mut inbox = lock(&reactor.inbox)
            && inbox.held > 0
        {
            (inbox.held, inbox.given) = (inbox.held + 1, inbox.given + 1);
            return Ok(Self(Bell { reactor: reactor.clone(), number: inbox.given }));
        }
        Self::on_new_thread().inspect(|place| pool.push(Arc::downgrade(&place.0.reactor)))
    }

    fn on_new_thread() -> io::Result<Self> {
        let poll = Poll::new()?;
        let (registry, waker) =
            (poll.registry().try_clone()?, Waker::new(poll.registry(), Agenda::WAKER)?);
        let inbox = Mutex::new(Inbox { given: 1, held: 1, ..Inbox::default() });
        let reactor = Arc::new(Reactor { registry, waker, inbox });
        let theirs = reactor.clone();
        thread::Builder::new().name("diarchy-client".into()).spawn(move || theirs.run(poll))?;
        Ok(Self(Bell { reactor, number: 1 }))
    }

    /// Where to register its sockets.
    pub fn registry(&self) -> (&Registry, Token) {
        (&self.0.reactor.registry, Token(self.0.number))
    }

    pub fn bell(&self) -> Bell {
        self.0.clone()
    }

    pub fn fill(self, mut member: Member) {
        let bell = self.bell();
        let holder = move || {
            let _held = &self;
            member()
        };
        lock(&bell.reactor.inbox).joining.push((bell.number, Box::new(holder)));
        bell.ring();
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.0.reactor.inbox).held -= 1;
        self.0.ring();
    }
}

impl Bell {
    pub fn ring(&self) {
        let mut inbox = lock(&self.reactor.inbox);
        inbox.due.push(self.number);
        let was_asleep = mem::take(&mut inbox.is_asleep);
        drop(inbox);
        if was_asleep {
            // If this fails, the thread still wakes for its timers.
            let _ = self.reactor.waker.wake();
        }
    }
}

impl Reactor {
    fn run(&self, poll: Poll) {
        IS_REACTOR.set(true);
        let (mut agenda, mut members) = (Agenda::new(poll), AHashMap::new());
        loop {
            let mut inbox = lock(&self.inbox);
            if inbox.held == 0 {
                return;
            }
            inbox.is_asleep = inbox.due.is_empty();
            let until = if inbox.is_asleep { Duration::MAX } else { Duration::ZERO };
            drop(inbox);
            agenda.wait(until, boot_time).expect("a poll that exists can be waited on");
            let mut inbox = lock(&self.inbox);
            inbox.is_asleep = false;
            members.extend(inbox.joining.drain(..));
            inbox.due.drain(..).for_each(|number| agenda.hasten(number));
            drop(inbox);
            agenda.serve(|number| {
                let next = members.get_mut(&number)?();
                if next.is_none() {
                    members.remove(&number);
                }
                next
            });
        }
    }
}
