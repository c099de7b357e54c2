//! Many connections on one thread, where a turn visits only those with something to do.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Poll, Token, Waker};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::client::{Access, Agenda, Conversation, Event, Links, SessionState};
use crate::net::resolver::resolve;

pub struct Fleet {
    origin: Instant,
    waker: Arc<Waker>,
    agenda: Agenda,
    connections: Vec<Connection>,
}

struct Connection {
    links: Links,
    state: SessionState,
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
        let agenda = Agenda::new(Poll::new()?);
        let connect = |number| {
            let links = Links::new(&access, agenda.registry(), Token(number), || {})?;
            let state = SessionState::new(links.client(), access.routes(), access.timeout());
            Ok(Connection { links, state })
        };
        Ok(Self {
            connections: (0..count).map(connect).collect::<io::Result<_>>()?,
            waker: Arc::new(Waker::new(agenda.registry(), Agenda::WAKER)?),
            origin: Instant::now(),
            agenda,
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
        self.agenda.hasten(number);
        &mut self.connections[number].state
    }

    /// Waits for work, but not past `until`. `each` gets every event with its time and connection.
    pub fn turn(
        &mut self,
        until: Duration,
        mut each: impl FnMut(Duration, usize, &mut SessionState, Event),
    ) -> io::Result<()> {
        self.agenda.wait(until, || self.origin.elapsed())?;
        self.agenda.serve(|number| {
            let Connection { links, state } = &mut self.connections[number];
            links.receive(self.origin.elapsed());
            let now = self.origin.elapsed();
            links.exchange(now, state);
            while let Some(event) = state.next_event() {
                each(now, number, state, event);
            }
            links.exchange(now, state);
            links.transmit(now).into_iter().chain(state.deadline()).min()
        });
        Ok(())
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let now = self.now();
        self.connections.iter_mut().for_each(|connection| connection.links.close(now));
    }
}
