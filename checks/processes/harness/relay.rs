//! Stands in front of every node, as a NAT would, and loses datagrams in both directions.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Relay {
    controls: Arc<Controls>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Controls {
    loss_percent: AtomicU32,
    lost: AtomicU64,
    is_stopping: AtomicBool,
}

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
}

impl Relay {
    /// Each pair is the address that others know, and the one on which the node listens.
    pub fn start(nodes: impl IntoIterator<Item = (SocketAddr, SocketAddr)>) -> Self {
        let mut ports =
            Ports { poll: Poll::new().unwrap(), all: Vec::new(), backs: HashMap::new() };
        for (known, listening) in nodes {
            ports.open(known, Side::Front(listening));
        }
        let controls = Arc::new(Controls::default());
        let theirs = Arc::clone(&controls);
        Self { controls, thread: Some(thread::spawn(move || ports.serve(&theirs))) }
    }

    pub fn lose(&self, percent: u32) {
        self.controls.loss_percent.store(percent, Relaxed);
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
        self.poll.registry().register(&mut socket, Token(number), Interest::READABLE).unwrap();
        self.all.push((socket, side));
        number
    }

    fn serve(mut self, controls: &Controls) {
        let (mut events, mut buffer) = (Events::with_capacity(64), vec![0; 1 << 16]);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        while !controls.is_stopping.load(Relaxed) {
            let _ = self.poll.poll(&mut events, Some(Duration::from_millis(50)));
            for port in events.iter().map(|event| event.token().0) {
                while let Ok((length, from)) = self.all[port].0.recv_from(&mut buffer) {
                    if random.random_ratio(controls.loss_percent.load(Relaxed), 100) {
                        controls.lost.fetch_add(1, Relaxed);
                    } else {
                        self.forward(port, from, &buffer[..length]);
                    }
                }
            }
        }
    }

    fn forward(&mut self, port: usize, from: SocketAddr, datagram: &[u8]) {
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
        // A full buffer is one more loss.
        let _ = self.all[out].0.send_to(datagram, to);
    }
}
