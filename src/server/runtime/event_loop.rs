//! The real node: one thread that waits for datagrams, the disk and deadlines.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{io, net::SocketAddr};

use mio::{Events, Poll, Token, Waker};

use super::fence::Fence;
use super::host::Host;
use super::host_clock::HostClock;
use super::idling::Idling;
use super::outlets::Outlets;
use super::threads::Threads;
use super::{Stopper, standby};
use crate::client::{Links, Pump};
use crate::config::Cluster;
use crate::net::resolver::{Resolver, resolve};
use crate::net::udp::Socket;
use crate::server::observe::record::Recorder;
use crate::server::{Driver, Error, Head, Setup, start};
use crate::service::{Application, Condition};
use crate::storage::DataFolder;
use crate::wire::{Endpoint, Event, codec};

const SOCKET: Token = Token(0);
const WAKER: Token = Token(1);
const UPSTREAM: Token = Token(2);

/// How long a stopping node waits for its disk.
const LAST_WRITES: Duration = Duration::from_secs(10);

/// One node of a cluster, running an [`Application`].
///
/// ```no_run
/// use diarchy::{apps::Log, server::Server};
///
/// let server = Server::open("prod", "a1", Log)?;
/// server.stopper().on_signals()?;
/// server.run()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Server {
    driver: Driver<Host>,
    /// A stage's links to its upstream, and when they next need a turn.
    upstream: Option<Links>,
    upstream_due: Option<Duration>,
    poll: Poll,
    events: Events,
    idling: Idling,
    /// False only if the poll has just said that no datagram has come.
    may_be_readable: bool,
    clock: HostClock,
    stopper: Stopper,
    fence: Fence,
    outlets: Outlets,
}

impl Server {
    /// Opens the node `name` of the cluster folder `dir`: locks its data, binds its address and
    /// rebuilds its state. `application` must be in its initial state.
    pub fn open(
        dir: impl AsRef<Path>,
        name: &str,
        application: impl Application + 'static,
    ) -> Result<Self, Error> {
        Self::open_in(&Cluster::load(dir)?, name, Box::new(application))
    }

    /// Like [`Self::open`], for a cluster file that is already loaded.
    pub fn open_in(
        cluster: &Cluster,
        name: &str,
        application: Box<dyn Application>,
    ) -> Result<Self, Error> {
        let listed = cluster.node(name)?;
        let folder = DataFolder::open(cluster.data_folder(name), cluster.id, name)?;
        let fence = Fence::check(&cluster.data_folder(name))?;
        let mut options = cluster.node_options(folder.id)?;
        options.hello = codec::encode(&cluster.fingerprint());
        let mut socket = resolve(listed.local_address())
            .and_then(Socket::bind)
            .map_err(|cause| Error::Listen { address: listed.local_address().into(), cause })?;

        let poll = Poll::new()?;
        socket.register(poll.registry(), SOCKET)?;
        let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
        let stopper = Stopper::new(waker.clone());
        let resolver = Resolver::new({
            let waker = waker.clone();
            move || drop(waker.wake())
        });

        let upstream = cluster.upstream.as_ref().map(|upstream| {
            let (options, waker) = (cluster.upstream_options(upstream)?, waker.clone());
            let wake = move || drop(waker.wake());
            Ok::<_, Error>(Links::with_options(
                options,
                upstream.timeout,
                poll.registry(),
                UPSTREAM,
                wake,
            )?)
        });
        let upstream = upstream.transpose()?;

        let setup = Setup::new(cluster, folder.id, folder.incarnation)?;
        let (started, workers) = start(setup, folder.disk.clone(), application)?;
        let (clock, threads) = (HostClock::start(), Threads::new(workers, &folder.disk));
        let (pump, endpoint) = (Pump::new(socket), Endpoint::new(options));
        let host = Host::new(cluster, folder.id, pump, endpoint, threads, resolver);
        let mut driver = started.launch(host, clock.read())?;
        driver.seal_receipts_with(&cluster.node_keys()?.first, &cluster.id);
        let outlets = Outlets::open(cluster, listed, &driver, &waker)?;
        driver.environment_mut().threads.start(&waker)?;
        Ok(Self {
            driver,
            upstream,
            upstream_due: None,
            poll,
            events: Events::with_capacity(4),
            idling: Idling::default(),
            may_be_readable: true,
            clock,
            stopper,
            fence,
            outlets,
        })
    }

    /// Keeps the core's latest inputs in `record/NAME` of the cluster folder, in at most `limit`
    /// bytes, for `diarchy replay`.
    pub fn recording(mut self, cluster: &Cluster, name: &str, limit: u64) -> Result<Self, Error> {
        let setup = self.driver.setup();
        let head = Head {
            cluster: cluster.id,
            name: name.into(),
            founding: (*setup.founding).clone(),
            settings: setup.settings.clone(),
            time: self.driver.clock().wall(),
            follows_on: false,
            node: self.driver.node().clone(),
        };
        let folder = cluster.dir.join("record").join(name);
        let started = Recorder::start(folder.clone(), limit, head);
        self.driver.environment_mut().recorder =
            Some(started.map_err(|cause| Error::Record { folder, cause })?);
        Ok(self)
    }

    /// Has `status` show what `condition` finds wrong with the process. It must not block.
    #[must_use]
    pub fn reporting(mut self, condition: fn() -> Option<Condition>) -> Self {
        self.driver.environment_mut().process_condition = condition;
        self
    }

    pub fn address(&self) -> SocketAddr {
        self.driver.environment().pump.socket().local_address()
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Runs until it is stopped, or until going on would be unsafe.
    pub fn run(self) -> Result<(), Error> {
        let (term, last) = (self.driver.node().term(), self.driver.node().log().last().index);
        let receive_buffer = self.driver.environment().pump.socket().receive_buffer().ok();
        tracing::info!(address = %self.address(), %term, %last, receive_buffer, "listening");
        self.stopper.set_serving(true);
        let (server, served) = standby::serve(self)?;
        server.finish(served)
    }

    fn finish(mut self, served: Result<(), Error>) -> Result<(), Error> {
        self.stopper.set_serving(false);
        if matches!(served, Err(Error::Superseded)) {
            self.fence.raise();
        }
        let host = self.driver.environment_mut();
        host.endpoint.close_all();
        host.pump.transmit(self.clock.now(), &mut host.endpoint);
        self.upstream.iter_mut().for_each(|links| links.close(self.clock.now()));
        served?;
        self.driver.finish_stop();
        self.driver.environment_mut().threads.finish(LAST_WRITES)?;
        tracing::info!("stopped");
        Ok(())
    }

    pub(super) fn threads(&mut self) -> &mut Threads {
        &mut self.driver.environment_mut().threads
    }

    /// Sleeps until the next turn is due.
    pub(super) fn wait(&mut self) -> Result<(), Error> {
        let now = self.clock.now();
        let due = self.driver.next_deadline().min(self.upstream_due.unwrap_or(Duration::MAX));
        let due = due.min(self.outlets.deadline()).saturating_sub(now);
        let host = self.driver.environment();
        let due = host.pump.timeout(now, &host.endpoint).map_or(due, |links| links.min(due));
        let Self { poll, events, idling, may_be_readable, .. } = self;
        idling.wait(due, |timeout| match poll.poll(events, Some(timeout)) {
            // As after SIGCONT, when datagrams must be read before any timer fires.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                *may_be_readable = true;
                Ok(true)
            }
            Err(error) => Err(error.into()),
            Ok(()) => {
                *may_be_readable = events.iter().any(|event| event.token() == SOCKET);
                Ok(!events.is_empty())
            }
        })
    }

    /// False once the node may stop.
    pub(super) fn turn(&mut self) -> Result<bool, Error> {
        let (driver, clock) = (&mut self.driver, self.clock.read());
        let now = clock.now;
        self.stopper.note_turn();
        driver.begin_turn(clock);
        if self.stopper.is_asked() {
            driver.begin_stop();
        }
        let host = driver.environment_mut();
        if std::mem::replace(&mut self.may_be_readable, true) || host.pump.has_unread() {
            host.pump.receive(now, &mut host.endpoint);
        }
        if host.endpoint.is_superseded() {
            return Err(Error::Superseded);
        }
        while let Some(outcome) = driver.environment_mut().threads.poll() {
            driver.on_done(outcome?)?;
        }
        while let Some(event) = driver.environment_mut().endpoint.poll_event() {
            deliver(driver, event)?;
        }
        if let Some((links, feeder)) = self.upstream.as_mut().zip(driver.upstream()) {
            links.receive(now);
            links.exchange(now, feeder);
        }
        self.outlets.bring_news(driver)?;
        driver.end_turn()?;
        let has_sequencer = driver.node().sequencer().is_some();
        let host = driver.environment_mut();
        host.learn_addresses();
        host.endpoint.set_relaxed(has_sequencer);
        host.pump.transmit(self.clock.now(), &mut host.endpoint);
        self.outlets.publish(driver);
        if let Some((links, feeder)) = self.upstream.as_mut().zip(driver.upstream()) {
            links.exchange(now, feeder);
            self.upstream_due = links.transmit(self.clock.now());
        }
        if let Some(mut recorder) = driver.environment_mut().recorder.take() {
            recorder.end_turn(clock.wall(), driver.node());
            driver.environment_mut().recorder = Some(recorder);
        }
        Ok(!driver.may_stop())
    }
}

fn deliver(driver: &mut Driver<Host>, event: Event) -> Result<(), Error> {
    match event {
        Event::Opened { peer, hello, key, .. } => {
            driver.environment_mut().greet(peer, &hello);
            if !driver.environment().ignores(peer) {
                driver.on_opened(peer, &hello, key);
            }
        }
        Event::Message { peer, .. } if driver.environment().ignores(peer) => {}
        Event::Message { peer, bytes } => driver.on_message(peer, &bytes)?,
        Event::Closed { peer } => {
            driver.environment_mut().part_from(peer);
            driver.on_closed(peer);
        }
    }
    Ok(())
}
