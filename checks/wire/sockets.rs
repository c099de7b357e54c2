//! Endpoints over real sockets on loopback.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use diarchy::client::Pump;
use diarchy::net::udp::Socket;
use diarchy::wire::Class::Replication;
use diarchy::wire::{Endpoint, Event, MAX_MESSAGE, Options, Peer};
use mio::{Events, Poll, Token};

use crate::network::{client, id, node, numbered, peer};

const LIMIT: Duration = Duration::from_secs(120);

/// A client, and nodes that send each message back to it, all on one poll.
struct Echo {
    start: Instant,
    poll: Poll,
    hosts: Vec<(Pump, Endpoint)>,
}

impl Echo {
    fn new(nodes: Vec<Socket>) -> Self {
        let mut echo =
            Self { start: Instant::now(), poll: Poll::new().unwrap(), hosts: Vec::new() };
        echo.add(Socket::client().unwrap(), client());
        for (socket, host) in nodes.into_iter().zip(1..) {
            echo.hosts[0].1.set_peer(id(host), socket.local_address());
            echo.add(socket, node(host));
        }
        echo
    }

    fn add(&mut self, mut socket: Socket, options: Options) {
        socket.register(self.poll.registry(), Token(0)).unwrap();
        self.hosts.push((Pump::new(socket), Endpoint::new(Options { give_up: LIMIT, ..options })));
    }

    fn assert_echoes(&mut self, node: Peer, lengths: &[usize]) {
        let messages: Vec<_> =
            lengths.iter().zip(0..).map(|(&length, n)| numbered(n, length)).collect();
        messages
            .iter()
            .for_each(|message| self.hosts[0].1.send(node, Replication, message.clone()).unwrap());
        let (mut echoed, mut events) = (Vec::new(), Events::with_capacity(8));
        while echoed.len() < messages.len() {
            let now = self.start.elapsed();
            assert!(now < LIMIT, "only {} came back", echoed.len());
            for (pump, endpoint) in &mut self.hosts {
                pump.receive(now, endpoint);
                while let Some(event) = endpoint.poll_event() {
                    match event {
                        Event::Message { peer: Peer::Node(_), bytes } => echoed.push(bytes),
                        Event::Message { peer, bytes } => {
                            endpoint.send(peer, Replication, bytes).unwrap()
                        }
                        _ => {}
                    }
                }
                pump.transmit(now, endpoint);
            }
            let timeout =
                self.hosts.iter().filter_map(|(pump, endpoint)| pump.timeout(now, endpoint)).min();
            if echoed.len() < messages.len() {
                self.poll.poll(&mut events, timeout).unwrap();
            }
        }
        assert!(echoed == messages);
    }
}

fn bind(address: &str) -> std::io::Result<Socket> {
    Socket::bind(address.parse().unwrap())
}

#[test]
fn short_and_long_messages_cross_loopback() {
    Echo::new(vec![bind("127.0.0.1:0").unwrap()]).assert_echoes(peer(1), &[128; 5000]);
    Echo::new(vec![bind("127.0.0.1:0").unwrap()]).assert_echoes(peer(1), &[MAX_MESSAGE]);
}

#[test]
fn one_client_reaches_nodes_on_each_ip_version_that_the_host_has() {
    let nodes: Vec<_> = [bind("127.0.0.1:0"), bind("[::1]:0")].into_iter().flatten().collect();
    assert_eq!(nodes.len(), 1 + usize::from(UdpSocket::bind("[::1]:0").is_ok()));
    let hosts = 1..=nodes.len();
    let mut echo = Echo::new(nodes);
    hosts.for_each(|host| echo.assert_echoes(peer(host), &[0, 100_000]));
}

#[test]
fn a_send_that_fails_is_counted_and_stops_nothing() {
    let mut socket = bind("127.0.0.1:0").unwrap();
    let own = socket.local_address();
    assert!(socket.send("[::1]:9".parse().unwrap(), b"wrong version", 1232));
    assert!(socket.send(own, &[0; 70_000], 70_000), "the kernel refuses a datagram this long");
    assert_eq!(socket.failed_sends(), 1, "that is how a path's MTU is found");
    Echo::new(vec![socket]).assert_echoes(peer(1), &[10]);
}

#[test]
fn a_run_arrives_as_its_datagrams() {
    let (mut sender, mut receiver) = (bind("127.0.0.1:0").unwrap(), bind("127.0.0.1:0").unwrap());
    let (from, to) = (sender.local_address(), receiver.local_address());
    let run = numbered(0, 2500);
    (0..40).for_each(|_| assert!(sender.send(to, &run, 1000)));
    let (start, mut datagrams) = (Instant::now(), Vec::new());
    while datagrams.len() < 120 {
        assert!(start.elapsed() < LIMIT);
        receiver.receive(|source, bytes| datagrams.push((source, bytes.to_vec())));
    }
    let expected = run.chunks(1000).cycle().take(120).map(|bytes| (from, bytes.to_vec()));
    assert!(datagrams.into_iter().eq(expected));
}

/// Linux refuses port 0 with `EINVAL`, and on loopback hands a run on whole to a socket that takes it.
#[cfg(target_os = "linux")]
#[test]
fn an_invalid_address_does_not_turn_segmentation_off() {
    use std::io::{ErrorKind, IoSliceMut};

    let (mut sender, receiver) =
        (bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let state = quinn_udp::UdpSocketState::new((&receiver).into()).unwrap();
    receiver.set_nonblocking(false).unwrap();
    let first_read = |sender: &mut Socket| {
        sender.send(receiver.local_addr().unwrap(), &[0; 3000], 1000);
        let (mut buffer, mut metas) = ([0; 4000], [quinn_udp::RecvMeta::default()]);
        state.recv((&receiver).into(), &mut [IoSliceMut::new(&mut buffer)], &mut metas).unwrap();
        metas[0].len
    };
    assert_eq!(first_read(&mut sender), 3000);
    sender.send("127.0.0.1:0".parse().unwrap(), &[0; 3000], 1000);
    let kinds: Vec<_> = sender.take_failures().map(|(_, error)| error.kind()).collect();
    assert_eq!(kinds, [ErrorKind::InvalidInput; 3]);
    assert_eq!(first_read(&mut sender), 3000);
}
