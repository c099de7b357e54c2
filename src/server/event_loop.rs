//! The real node: one thread that waits for datagrams, the disk and deadlines.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{io, net::SocketAddr};

use mio::{Events, Poll, Token, Waker};

use super::fence::Fence;
use super::host::Host;
use super::host_clock::HostClock;
use super::lanes::Lanes;
use super::outlets::Outlets;
use super::receipts::Receipts;
use super::record::Recorder;
use super::{Clock, Driver, Error, Head, Launched, Setup, Stopper, start};
use crate::client::{Links, Pump};
use crate::config::Cluster;
use crate::net::resolver::{Resolver, resolve};
use crate::net::udp::Socket;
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
    clock: HostClock,
    stopper: Stopper,
    fence: Fence,
    outlets: Outlets,
    disk_threads: Vec<JoinHandle<()>>,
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

        let clock = HostClock::start();
        let setup = Setup::new(cluster, folder.id, folder.incarnation)?;
        let rebuilt = start(setup, folder.disk, application, clock.read())?;
        let (lanes, idle) = Lanes::new();
        let (pump, endpoint) = (Pump::new(socket), Endpoint::new(options));
        let host = Host::new(cluster, folder.id, pump, endpoint, lanes, resolver);
        let Launched { mut driver, journal, archive } = rebuilt.launch(host, clock.read())?;
        driver.receipts = Receipts::sealed_with(&cluster.node_keys()?.first, &cluster.id);
        let outlets = Outlets::open(cluster, listed, &driver, &waker)?;
        let disk_threads = idle.start(journal, archive, &waker)?;
        Ok(Self {
            driver,
            upstream,
            upstream_due: None,
            poll,
            clock,
            stopper,
            fence,
            outlets,
            disk_threads,
        })
    }

    /// Keeps the core's latest inputs in `record/NAME` of the cluster folder, in at most `limit`
    /// bytes, for `diarchy replay`.
    pub fn recording(mut self, cluster: &Cluster, name: &str, limit: u64) -> Result<Self, Error> {
        let Driver { setup, clock, node, world, .. } = &mut self.driver;
        let head = Head {
            cluster: cluster.id,
            name: name.into(),
            founding: (*setup.founding).clone(),
            settings: setup.settings.clone(),
            time: clock.wall(),
            follows_on: false,
            node: node.clone(),
        };
        let folder = cluster.dir.join("record").join(name);
        let started = Recorder::start(folder.clone(), limit, head);
        world.recorder = Some(started.map_err(|cause| Error::Record { folder, cause })?);
        Ok(self)
    }

    /// Has `status` show what `condition` finds wrong with the process. It must not block.
    #[must_use]
    pub fn reporting(mut self, condition: fn() -> Option<Condition>) -> Self {
        self.driver.world.process_condition = condition;
        self
    }

    pub fn address(&self) -> SocketAddr {
        self.driver.world.pump.socket().local_address()
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Makes it stop at the word of an earlier server's stopper.
    pub(super) fn obeying(self, stopper: &Stopper) -> Self {
        stopper.take_over(&self.stopper);
        Self { stopper: stopper.clone(), ..self }
    }

    /// Runs until it is stopped, or until going on would be unsafe.
    pub fn run(mut self) -> Result<(), Error> {
        let (term, last) = (self.driver.node().term(), self.driver.node().log().last().index);
        let receive_buffer = self.driver.world.pump.socket().receive_buffer().ok();
        tracing::info!(address = %self.address(), %term, %last, receive_buffer, "listening");
        self.stopper.set_serving(true);
        let served = self.serve();
        self.stopper.set_serving(false);
        if matches!(served, Err(Error::Superseded)) {
            self.fence.raise();
        }
        self.driver.world.endpoint.close_all();
        self.driver.world.pump.transmit(self.clock.now(), &mut self.driver.world.endpoint);
        self.upstream.iter_mut().for_each(|links| links.close(self.clock.now()));
        match served {
            Ok(()) => self.driver.finish_stop(),
            // The disk is sound, so it is let go in order, and the node can be opened again.
            Err(Error::Application(_)) => self.driver.store_last_evidence(),
            Err(error) => return Err(error),
        }
        self.driver.world.lanes.drain(LAST_WRITES)?;
        // The threads hold the data folder's lock, which the caller may want next.
        drop(self.driver);
        self.disk_threads.into_iter().try_for_each(JoinHandle::join).or(Err(Error::DiskThread))?;
        served.inspect(|()| tracing::info!("stopped"))
    }

    fn serve(&mut self) -> Result<(), Error> {
        let mut events = Events::with_capacity(4);
        let mut is_readable = true;
        loop {
            self.turn(is_readable)?;
            if self.driver.may_stop() {
                return Ok(());
            }
            let now = self.clock.now();
            let due = self.driver.next_deadline().min(self.upstream_due.unwrap_or(Duration::MAX));
            let due = due.min(self.outlets.deadline());
            let due = due.saturating_sub(now);
            let links = self.driver.world.pump.timeout(now, &self.driver.world.endpoint);
            match self.poll.poll(&mut events, Some(links.map_or(due, |links| links.min(due)))) {
                // As after SIGCONT, when datagrams must be read before any timer fires.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => is_readable = true,
                Err(error) => return Err(error.into()),
                Ok(()) => is_readable = events.iter().any(|event| event.token() == SOCKET),
            }
        }
    }

    fn turn(&mut self, is_readable: bool) -> Result<(), Error> {
        let Clock { now, epoch } = self.clock.read();
        self.stopper.note_turn();
        let driver = &mut self.driver;
        driver.clock.epoch = epoch;
        driver.begin_turn(now);
        if self.stopper.is_asked() {
            driver.begin_stop();
        }
        if is_readable || driver.world.pump.has_unread() {
            driver.world.pump.receive(now, &mut driver.world.endpoint);
        }
        if driver.world.endpoint.is_superseded() {
            return Err(Error::Superseded);
        }
        while let Some(outcome) = driver.world.lanes.poll() {
            driver.on_done(outcome?)?;
        }
        while let Some(event) = driver.world.endpoint.poll_event() {
            deliver(driver, event)?;
        }
        if let Some((links, feeder)) = self.upstream.as_mut().zip(driver.upstream()) {
            links.receive(now);
            links.exchange(now, feeder);
        }
        self.outlets.bring_news(driver)?;
        driver.end_turn()?;
        driver.world.learn_addresses();
        let has_sequencer = driver.node().sequencer().is_some();
        driver.world.endpoint.set_relaxed(has_sequencer);
        driver.world.pump.transmit(self.clock.now(), &mut driver.world.endpoint);
        self.outlets.publish(driver);
        if let Some((links, feeder)) = self.upstream.as_mut().zip(driver.upstream()) {
            links.exchange(now, feeder);
            self.upstream_due = links.transmit(self.clock.now());
        }
        if let Some(recorder) = &mut driver.world.recorder {
            recorder.end_turn(driver.clock.wall(), &driver.node);
        }
        Ok(())
    }
}

fn deliver(driver: &mut Driver<Host>, event: Event) -> Result<(), Error> {
    match event {
        Event::Opened { peer, hello, .. } => {
            driver.world.greet(peer, &hello);
            if !driver.world.ignores(peer) {
                driver.on_opened(peer, &hello);
            }
        }
        Event::Message { peer, .. } if driver.world.ignores(peer) => {}
        Event::Message { peer, bytes } => driver.on_message(peer, &bytes)?,
        Event::Closed { peer } => {
            driver.world.part_from(peer);
            driver.on_closed(peer);
        }
    }
    Ok(())
}
