//! Stands in front of every node, as a NAT would, and loses or delays datagrams in both directions.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Relay {
    controls: Arc<Controls>,
    /// The address that others know, by the one on which the node listens.
    fronts: HashMap<SocketAddr, SocketAddr>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Controls {
    loss_percent: AtomicU32,
    lost: AtomicU64,
    links: Mutex<Links>,
    is_stopping: AtomicBool,
}

/// Nodes go by the address on which they listen.
#[derive(Default)]
struct Links {
    delays: HashMap<SocketAddr, Duration>,
    cuts: Vec<[SocketAddr; 2]>,
}

impl Links {
    /// None if the link is cut.
    fn delay(&self, [one, other]: [SocketAddr; 2]) -> Option<Duration> {
        let is_cut = self.cuts.contains(&[one, other]) || self.cuts.contains(&[other, one]);
        (!is_cut).then(|| [one, other].iter().filter_map(|end| self.delays.get(end)).sum())
    }
}

/// A datagram on its way, with the port that sends it on, and where to.
type Delayed = (usize, SocketAddr, Vec<u8>);

#[derive(Clone, Copy)]
enum Side {
    /// Where others send, to reach the node that listens at this address.
    Front(SocketAddr),
    /// Where that node sends, to answer one caller.
    Back { front: usize, caller: SocketAddr },
}

struct Ports {
    poll: Poll,
    all: Vec<(UdpSocket, Side)>,
    backs: HashMap<(usize, SocketAddr), usize>,
    delayed: BTreeMap<Instant, Vec<Delayed>>,
}

impl Relay {
    /// Each pair is the address that others know, and the one on which the node listens.
    pub fn start(nodes: impl IntoIterator<Item = (SocketAddr, SocketAddr)>) -> Self {
        let (poll, mut fronts) = (Poll::new().unwrap(), HashMap::new());
        let mut ports =
            Ports { poll, all: Vec::new(), backs: HashMap::new(), delayed: BTreeMap::new() };
        for (known, listening) in nodes {
            ports.open(known, Side::Front(listening));
            fronts.insert(listening, known);
        }
        let controls = Arc::new(Controls::default());
        let theirs = Arc::clone(&controls);
        Self { controls, fronts, thread: Some(thread::spawn(move || ports.serve(&theirs))) }
    }

    pub fn lose(&self, percent: u32) {
        self.controls.loss_percent.store(percent, Relaxed);
    }

    pub fn front(&self, node: SocketAddr) -> SocketAddr {
        self.fronts[&node]
    }

    /// Holds up each datagram to or from the node.
    pub fn delay(&self, node: SocketAddr, each_way: Duration) {
        self.controls.links.lock().unwrap().delays.insert(node, each_way);
    }

    pub fn cut(&self, one: SocketAddr, other: SocketAddr) {
        self.controls.links.lock().unwrap().cuts.push([one, other]);
    }

    pub fn heal(&self) {
        self.controls.links.lock().unwrap().cuts.clear();
    }

    pub fn lost(&self) -> u64 {
        self.controls.lost.load(Relaxed)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.controls.is_stopping.store(true, Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Ports {
    fn open(&mut self, address: SocketAddr, side: Side) -> usize {
        let (mut socket, number) = (UdpSocket::bind(address).unwrap(), self.all.len());
        // With the usual buffer it would lose a tenth of a bulk transfer.
        rustix::net::sockopt::set_socket_recv_buffer_size(&socket, 4 << 20).unwrap();
        self.poll.registry().register(&mut socket, Token(number), Interest::READABLE).unwrap();
        self.all.push((socket, side));
        number
    }

    fn serve(mut self, controls: &Controls) {
        let (mut events, mut buffer) = (Events::with_capacity(64), vec![0; 1 << 16]);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        while !controls.is_stopping.load(Relaxed) {
            let wait = self.send_what_is_due().min(Duration::from_millis(50));
            let _ = self.poll.poll(&mut events, Some(wait));
            for port in events.iter().map(|event| event.token().0) {
                while let Ok((length, from)) = self.all[port].0.recv_from(&mut buffer) {
                    if random.random_ratio(controls.loss_percent.load(Relaxed), 100) {
                        controls.lost.fetch_add(1, Relaxed);
                    } else {
                        self.forward(
                            &controls.links.lock().unwrap(),
                            port,
                            from,
                            &buffer[..length],
                        );
                    }
                }
            }
        }
    }

    fn forward(&mut self, links: &Links, port: usize, from: SocketAddr, datagram: &[u8]) {
        let (out, to) = match self.all[port].1 {
            Side::Back { front, caller } => (front, caller),
            Side::Front(node) => {
                let back = self.backs.get(&(port, from)).copied().unwrap_or_else(|| {
                    self.open((node.ip(), 0).into(), Side::Back { front: port, caller: from })
                });
                self.backs.insert((port, from), back);
                (back, node)
            }
        };
        if let Some(delay) = links.delay([from, to]) {
            self.delayed.entry(Instant::now() + delay).or_default().push((
                out,
                to,
                datagram.into(),
            ));
        }
        self.send_what_is_due();
    }

    /// Gives the time until more is.
    fn send_what_is_due(&mut self) -> Duration {
        while let Some(next) = self.delayed.first_entry() {
            let wait = next.key().saturating_duration_since(Instant::now());
            if !wait.is_zero() {
                return wait;
            }
            for (out, to, datagram) in next.remove() {
                // A full buffer is one more loss.
                let _ = self.all[out].0.send_to(&datagram, to);
            }
        }
        Duration::MAX
    }
}
