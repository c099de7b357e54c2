//! Many connections on one thread, where a turn visits only those with something to do.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token, Waker};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::client::{Access, Conversation, Event, Links, SessionState};
use crate::net::resolver::resolve;

const WAKER: Token = Token(usize::MAX);

pub struct Fleet {
    origin: Instant,
    waker: Arc<Waker>,
    poll: Poll,
    events: Events,
    connections: Vec<Connection>,
    deadlines: BTreeSet<(Duration, usize)>,
    due: Vec<usize>,
}

struct Connection {
    links: Links,
    state: SessionState,
    deadline: Duration,
    is_due: bool,
}

impl Fleet {
    pub fn new(mut access: Access, count: usize) -> io::Result<Self> {
        // Once here, and not on a thread for each node of each connection.
        access.cluster.nodes.retain_mut(|node| {
            resolve(&node.address).map(|address| node.address = address.to_string()).is_ok()
        });
        // If the limit stays low, a connection fails and says so.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        let poll = Poll::new()?;
        let connect = |number| {
            let links = Links::new(&access, poll.registry(), Token(number), || {})?;
            let state = SessionState::new(links.client(), access.routes(), access.timeout());
            Ok(Connection { links, state, deadline: Duration::ZERO, is_due: false })
        };
        Ok(Self {
            connections: (0..count).map(connect).collect::<io::Result<_>>()?,
            waker: Arc::new(Waker::new(poll.registry(), WAKER)?),
            origin: Instant::now(),
            poll,
            events: Events::with_capacity(1024),
            deadlines: BTreeSet::new(),
            due: Vec::new(),
        })
    }

    pub fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    pub fn instant(&self, time: Duration) -> Instant {
        self.origin + time
    }

    pub fn waker(&self) -> Arc<Waker> {
        self.waker.clone()
    }

    /// What is done to it is sent in the next turn.
    pub fn state(&mut self, number: usize) -> &mut SessionState {
        let connection = &mut self.connections[number];
        if !std::mem::replace(&mut connection.is_due, true) {
            self.due.push(number);
        }
        &mut connection.state
    }

    /// Waits for work, but not past `until`. `each` gets every event with its time and connection.
    pub fn turn(
        &mut self,
        until: Duration,
        mut each: impl FnMut(Duration, usize, &mut SessionState, Event),
    ) -> io::Result<()> {
        let next = self.deadlines.first().map_or(until, |&(at, _)| at.min(until));
        let wait =
            if self.due.is_empty() { next.saturating_sub(self.now()) } else { Duration::ZERO };
        match self.poll.poll(&mut self.events, Some(wait)) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        let readable =
            self.events.iter().map(|event| event.token()).filter(|&token| token != WAKER);
        let expired = self.deadlines.range(..=(self.now(), usize::MAX)).map(|&(_, number)| number);
        for number in readable.map(|token| token.0).chain(expired) {
            if !std::mem::replace(&mut self.connections[number].is_due, true) {
                self.due.push(number);
            }
        }
        for number in self.due.drain(..) {
            let Connection { links, state, deadline, is_due } = &mut self.connections[number];
            links.receive(self.origin.elapsed());
            let now = self.origin.elapsed();
            links.exchange(now, state);
            while let Some(event) = state.next_event() {
                each(now, number, state, event);
            }
            links.exchange(now, state);
            self.deadlines.remove(&(*deadline, number));
            let next = links.transmit(now).into_iter().chain(state.deadline()).min();
            (*deadline, *is_due) = (next.unwrap_or(Duration::MAX), false);
            self.deadlines.insert((*deadline, number));
        }
        Ok(())
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let now = self.now();
        self.connections.iter_mut().for_each(|connection| connection.links.close(now));
    }
}
