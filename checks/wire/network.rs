//! Endpoints on a seeded virtual network, in virtual time.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::time::Duration;

use bytes::Bytes;
use diarchy::protocol::NodeId;
use diarchy::wire::Class::Replication;
use diarchy::wire::{Class, Endpoint, Event, Identity, Key, Options, Peer};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const CLUSTER: [u8; 16] = *b"a cluster's name";
pub const NODE_KEY: Key = Key::from_bytes([1; 32]);
pub const CLIENT_KEY: Key = Key::from_bytes([2; 32]);
pub const T: Duration = ms(500);

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn id(host: usize) -> NodeId {
    NodeId::new(host as u8)
}

pub fn peer(host: usize) -> Peer {
    Peer::Node(id(host))
}

pub fn address(host: usize) -> SocketAddr {
    ([127, 0, 0, 1], host as u16).into()
}

pub fn options(identity: Identity) -> Options {
    Options::new(CLUSTER, identity, T)
}

pub fn node_with(host: usize, node_keys: &[Key], client_keys: &[Key]) -> Options {
    let keys =
        |keys: &[Key]| diarchy::wire::Keys { first: keys[0].clone(), others: keys[1..].to_vec() };
    options(Identity::Node {
        id: id(host),
        node_keys: keys(node_keys),
        client_keys: keys(client_keys),
    })
}

pub fn node(host: usize) -> Options {
    node_with(host, &[NODE_KEY], &[CLIENT_KEY])
}

pub fn client() -> Options {
    options(Identity::Client { client_key: CLIENT_KEY, nodes: NODE_KEY.public() })
}

/// A message whose every byte depends on its number.
pub fn numbered(number: usize, length: usize) -> Bytes {
    (0..length).map(|place| (number * 31 + place * 7 + place / 251) as u8).collect()
}

#[derive(Clone, Copy, Default)]
pub struct Path {
    /// One way.
    pub delay: Duration,
    pub jitter: Duration,
    pub loss: f64,
    /// Loses a whole run at once, as a firewall does when it sees segmentation offload.
    pub run_loss: f64,
    pub duplication: f64,
    /// Longer datagrams vanish.
    pub longest: Option<usize>,
    /// The receiver takes this long over each datagram, and its socket holds this many.
    pub socket: Option<(Duration, u32)>,
    /// The bytes a second that all hosts together can send toward higher numbers, and how long the
    /// queue for that can get.
    pub bottleneck: Option<(u32, Duration)>,
}

impl Path {
    pub fn of(delay: Duration) -> Self {
        Self { delay, ..Self::default() }
    }
}

#[derive(Clone)]
pub struct Datagram {
    pub from: usize,
    pub to: usize,
    pub bytes: Vec<u8>,
}

pub struct Host {
    pub endpoint: Endpoint,
    pub messages: Vec<(Peer, Bytes)>,
    /// `Opened` and `Closed`.
    pub changes: Vec<Event>,
    busy_until: Duration,
}

impl Host {
    pub fn closes(&self) -> usize {
        self.changes.iter().filter(|event| matches!(event, Event::Closed { .. })).count()
    }

    pub fn opened(&self) -> Vec<Peer> {
        let peers = self.changes.iter().filter_map(|event| match event {
            Event::Opened { peer, .. } => Some(*peer),
            _ => None,
        });
        peers.collect()
    }
}

pub struct Network {
    pub now: Duration,
    pub path: Path,
    pub hosts: Vec<Host>,
    /// Every datagram sent since this was set.
    pub tape: Option<Vec<Datagram>>,
    pub sent: u64,
    pub overflowed: u64,
    pub random: ChaCha8Rng,
    bottleneck_free_at: Duration,
    flying: BTreeMap<(Duration, u64, u8), Datagram>,
}

impl Network {
    pub fn new(seed: u64, path: Path) -> Self {
        Self {
            now: Duration::ZERO,
            path,
            hosts: Vec::new(),
            tape: None,
            sent: 0,
            overflowed: 0,
            random: ChaCha8Rng::seed_from_u64(seed),
            bottleneck_free_at: Duration::ZERO,
            flying: BTreeMap::new(),
        }
    }

    /// Nodes 0 and 1, which have called each other and fallen quiet.
    pub fn pair(seed: u64, path: Path) -> Self {
        let mut network = Self::new(seed, path);
        network.add(node(0), &[1]);
        network.add(node(1), &[0]);
        network.until(ms(5000), |network| network.are_linked(0, 1));
        network.run(ms(200));
        network
    }

    /// Adds a host that keeps links to `nodes`.
    pub fn add(&mut self, options: Options, nodes: &[usize]) -> usize {
        self.hosts.push(start(options, nodes));
        self.hosts.len() - 1
    }

    pub fn restart(&mut self, host: usize, options: Options, nodes: &[usize]) {
        self.hosts[host] = start(options, nodes);
    }

    pub fn at(&mut self, host: usize) -> &mut Endpoint {
        &mut self.hosts[host].endpoint
    }

    pub fn are_linked(&self, a: usize, b: usize) -> bool {
        self.hosts[a].endpoint.is_open(peer(b)) && self.hosts[b].endpoint.is_open(peer(a))
    }

    pub fn inject(&mut self, Datagram { from, to, bytes }: &Datagram) {
        self.hosts[*to].endpoint.receive(self.now, address(*from), bytes);
    }

    pub fn run(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.step(end);
        }
    }

    /// Calls `is_done` on every turn until it holds, and returns how long that took.
    #[track_caller]
    pub fn until(
        &mut self,
        limit: Duration,
        mut is_done: impl FnMut(&mut Self) -> bool,
    ) -> Duration {
        let start = self.now;
        while !is_done(self) {
            assert!(self.now < start + limit, "not done within {limit:?}");
            self.step(start + limit);
        }
        self.now - start
    }

    /// Sends copies of `message` from node 0 to node 1, and returns how long they took to arrive.
    pub fn stream(&mut self, message: &Bytes, count: usize) -> Duration {
        let (mut sent, mut received) = (0, 0);
        self.until(ms(60_000), |network| {
            while sent < count && network.at(0).send(peer(1), Replication, message.clone()).is_ok()
            {
                sent += 1;
            }
            for (_, bytes) in network.hosts[1].messages.drain(..) {
                assert!(bytes == message);
                received += 1;
            }
            received == count
        })
    }

    /// How long the bottleneck's queue is.
    pub fn queueing(&self) -> Duration {
        self.bottleneck_free_at.saturating_sub(self.now)
    }

    /// Keeps a class's queue from node 0 to node 1 full of copies of `message`.
    pub fn fill(&mut self, class: Class, message: &Bytes) {
        while self.at(0).send(peer(1), class, message.clone()).is_ok() {}
    }

    fn step(&mut self, end: Duration) {
        for host in 0..self.hosts.len() {
            self.transmit(host);
        }
        let deadlines = self.hosts.iter().filter_map(|host| host.endpoint.next_deadline());
        let arrival = self.flying.keys().next().map(|(at, ..)| *at);
        // A real loop's turn takes time too, and so handles several datagrams.
        let next = deadlines.chain(arrival).fold(end, Duration::min);
        self.now = next.max(self.now + Duration::from_micros(20));
        while let Some(first) = self.flying.first_entry()
            && first.key().0 <= self.now
        {
            let datagram = first.remove();
            self.inject(&datagram);
        }
        for host in &mut self.hosts {
            while let Some(event) = host.endpoint.poll_event() {
                match event {
                    Event::Message { peer, bytes } => host.messages.push((peer, bytes)),
                    change => host.changes.push(change),
                }
            }
        }
    }

    fn transmit(&mut self, from: usize) {
        let mut runs = Vec::new();
        self.hosts[from].endpoint.transmit(self.now, |run| {
            let to = usize::from(run.to.port());
            runs.push(Vec::from_iter(run.datagrams().map(|bytes| Datagram {
                from,
                to,
                bytes: bytes.into(),
            })));
            ControlFlow::Continue(())
        });
        for run in runs {
            let is_run_lost = self.random.random_bool(self.path.run_loss);
            for datagram in run {
                self.sent += 1;
                self.tape.iter_mut().for_each(|tape| tape.push(datagram.clone()));
                if !is_run_lost && !self.random.random_bool(self.path.loss) {
                    self.carry(datagram);
                }
            }
        }
    }

    fn carry(&mut self, datagram: Datagram) {
        let Some(host) = self.hosts.get_mut(datagram.to) else { return };
        if self.path.longest.is_some_and(|longest| datagram.bytes.len() > longest) {
            return;
        }
        let mut at = self.now + self.path.delay;
        if let Some((rate, queue)) = self.path.bottleneck.filter(|_| datagram.from < datagram.to) {
            if self.bottleneck_free_at > self.now + queue {
                self.overflowed += 1;
                return;
            }
            let takes = Duration::from_secs(datagram.bytes.len() as u64) / rate;
            self.bottleneck_free_at = self.bottleneck_free_at.max(self.now) + takes;
            at = self.bottleneck_free_at + self.path.delay;
        }
        if let Some((each, capacity)) = self.path.socket {
            if host.busy_until > at + each * capacity {
                self.overflowed += 1;
                return;
            }
            at = at.max(host.busy_until) + each;
            host.busy_until = at;
        }
        for copy in 0..=u8::from(self.random.random_bool(self.path.duplication)) {
            let at = at + self.path.jitter.mul_f64(self.random.random());
            self.flying.insert((at, self.sent, copy), datagram.clone());
        }
    }
}

fn start(options: Options, nodes: &[usize]) -> Host {
    let mut endpoint = Endpoint::new(options);
    nodes.iter().for_each(|&node| endpoint.set_peer(id(node), address(node)));
    Host { endpoint, messages: Vec::new(), changes: Vec::new(), busy_until: Duration::ZERO }
}
