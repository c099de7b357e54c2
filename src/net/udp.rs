//! A non-blocking UDP socket that moves many datagrams in each system call.

use std::cell::RefCell;
use std::io::{self, IoSliceMut};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};
use quinn_udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSocketState};
use rustix::io::Errno;

use super::wildcard::{Called, mapped, unmapped};

/// Asked of the kernel for each direction. It may give less.
const KERNEL_BUFFER: usize = 8 << 20;

/// The kernel may join datagrams from one sender, up to this length.
const SLOT: usize = 64 << 10;

/// A call to `receive` stops after this many bytes or reads, so that its caller's turn stays short.
const BURST_BYTES: usize = 1 << 20;
const BURST_READS: usize = 32;

/// How long datagrams go one by one after the kernel has refused them together, as some drivers do.
const GSO_PAUSE: Duration = Duration::from_secs(1);

/// Beyond this many that the owner has yet to take, failures are only counted.
const MOST_FAILURES: usize = 64;

thread_local! {
    /// A thread's sockets share it, so that it stays in the cache however many they are.
    static SLOTS: RefCell<Vec<u8>> = RefCell::new(vec![0; BATCH_SIZE * SLOT]);
}

/// The socket for one address family.
struct Port {
    socket: UdpSocket,
    state: UdpSocketState,
    address: SocketAddr,
    /// Nothing can come to a client's port before it has sent from it.
    is_used: bool,
    /// As it was at the start: `state` lowers its own figure for good at any `EINVAL`.
    gso_segments: usize,
    gso_paused_until: Option<Instant>,
    /// Only on a node's wildcard address.
    called: Option<Called>,
}

struct Held {
    to: SocketAddr,
    bytes: Vec<u8>,
    stride: usize,
}

pub struct Socket {
    ports: Vec<Port>,
    /// What the kernel had no room for: at most one call's datagrams.
    held: Option<Held>,
    failures: Failures,
}

#[derive(Default)]
struct Failures {
    count: u64,
    untaken: Vec<(SocketAddr, io::Error)>,
}

impl Failures {
    fn add(&mut self, to: SocketAddr, error: io::Error) {
        self.count += 1;
        if self.untaken.len() < MOST_FAILURES {
            self.untaken.push((to, error));
        }
    }
}

impl Socket {
    /// A node's socket, which replies from the address that was called. `[::]` serves IPv4 too.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let called = address.ip().is_unspecified().then(Called::default);
        Ok(Self::of(vec![Port { called, ..Port::bind(address, true)? }]))
    }

    /// A client's socket, which reaches both IPv4 and IPv6 as far as the host has them.
    pub fn client() -> io::Result<Self> {
        let v4 = Port::bind((Ipv4Addr::UNSPECIFIED, 0).into(), false);
        let v6 = Port::bind((Ipv6Addr::UNSPECIFIED, 0).into(), false);
        match (v4, v6) {
            (Err(error), Err(_)) => Err(error),
            (v4, v6) => Ok(Self::of(v4.into_iter().chain(v6).collect())),
        }
    }

    fn of(ports: Vec<Port>) -> Self {
        Self { ports, held: None, failures: Failures::default() }
    }

    /// Has the poll report `token` when datagrams come.
    pub fn register(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        let mut ports = self.ports.iter_mut();
        ports.try_for_each(|port| registry.register(&mut port.socket, token, Interest::READABLE))
    }

    pub fn local_address(&self) -> SocketAddr {
        self.ports[0].address
    }

    /// The receive buffer that the kernel granted. On Linux, `net.core.rmem_max` limits it.
    pub fn receive_buffer(&self) -> io::Result<usize> {
        let port = &self.ports[0];
        port.state.recv_buffer_size((&port.socket).into())
    }

    /// How many sends have failed. Each is treated as packet loss.
    pub fn failed_sends(&self) -> u64 {
        self.failures.count
    }

    /// The sends that have failed since the last call, each with its destination.
    pub fn take_failures(&mut self) -> impl Iterator<Item = (SocketAddr, io::Error)> {
        self.failures.untaken.drain(..)
    }

    /// Passes on a burst of datagrams. Returns whether more may remain, of which no event will tell.
    pub fn receive(&mut self, mut each: impl FnMut(SocketAddr, &[u8])) -> bool {
        let mut has_more = false;
        for port in self.ports.iter_mut().filter(|port| port.is_used) {
            has_more |=
                SLOTS.with_borrow_mut(|slots| port.receive(slots, &mut each)).unwrap_or(true);
        }
        has_more
    }

    /// Sends datagrams of `stride` bytes each; the last may be shorter. Returns `false` if the
    /// kernel is full: it then holds them for [`flush`](Self::flush), and drops any more.
    pub fn send(&mut self, to: SocketAddr, bytes: &[u8], stride: usize) -> bool {
        if !self.flush() {
            return false;
        }
        let rest = self.write(to, bytes, stride);
        if !rest.is_empty() {
            self.held = Some(Held { to, bytes: rest.to_vec(), stride });
        }
        rest.is_empty()
    }

    /// Sends what was held. Returns whether the socket can take more.
    pub fn flush(&mut self) -> bool {
        if let Some(mut held) = self.held.take() {
            let sent = held.bytes.len() - self.write(held.to, &held.bytes, held.stride).len();
            held.bytes.drain(..sent);
            if !held.bytes.is_empty() {
                self.held = Some(held);
            }
        }
        self.held.is_none()
    }

    /// Returns the datagrams for which the kernel had no room.
    fn write<'a>(&mut self, to: SocketAddr, bytes: &'a [u8], stride: usize) -> &'a [u8] {
        let mut ports = self.ports.iter_mut();
        let Some(port) =
            ports.find(|port| port.address.is_ipv4() == to.is_ipv4() || port.is_dual_stack())
        else {
            let cause = "this host's address is of the other IP version";
            self.failures.add(to, io::Error::new(io::ErrorKind::Unsupported, cause));
            return &[];
        };
        port.send(to, bytes, stride, &mut self.failures)
    }
}

fn may_be_about_gso(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::INVAL | Errno::IO | Errno::MSGSIZE))
}

impl Port {
    fn bind(address: SocketAddr, is_used: bool) -> io::Result<Self> {
        let socket = UdpSocket::bind(address)?;
        let state = UdpSocketState::new((&socket).into())?;
        // Linux grants what it can. Other systems refuse too much, so ask for less until they agree.
        for size in (0..6).map(|halvings| KERNEL_BUFFER >> halvings) {
            let receive = state.set_recv_buffer_size((&socket).into(), size);
            if receive.and(state.set_send_buffer_size((&socket).into(), size)).is_ok() {
                break;
            }
        }
        let address = socket.local_addr()?;
        let gso_segments = state.max_gso_segments();
        Ok(Self {
            socket,
            state,
            address,
            is_used,
            gso_segments,
            gso_paused_until: None,
            called: None,
        })
    }

    fn is_dual_stack(&self) -> bool {
        self.called.is_some() && self.address.is_ipv6()
    }

    /// Returns the datagrams for which the kernel had no room.
    fn send<'a>(
        &mut self,
        to: SocketAddr,
        mut bytes: &'a [u8],
        stride: usize,
        failures: &mut Failures,
    ) -> &'a [u8] {
        self.is_used = true;
        self.gso_paused_until.take_if(|until| *until <= Instant::now());
        let mut segments = if self.gso_paused_until.is_some() { 1 } else { self.gso_segments };
        let mut is_gso_in_doubt = false;
        let destination = if self.is_dual_stack() { mapped(to) } else { to };
        let src_ip = self.called.as_ref().and_then(|called| called.by(destination));
        while !bytes.is_empty() {
            let (contents, rest) = bytes.split_at((stride * segments).min(bytes.len()));
            let segment_size = Some(stride);
            let transmit = Transmit { destination, ecn: None, contents, segment_size, src_ip };
            let outcome = self.state.try_send((&self.socket).into(), &transmit);
            let was_gso_in_doubt = std::mem::take(&mut is_gso_in_doubt);
            match outcome {
                Ok(()) if was_gso_in_doubt => {
                    self.gso_paused_until = Some(Instant::now() + GSO_PAUSE)
                }
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                // One datagram alone shows whether the fault is in the address, the size or GSO.
                Err(error) if contents.len() > stride && may_be_about_gso(&error) => {
                    (segments, is_gso_in_doubt) = (1, true);
                    continue;
                }
                // A link tries longer datagrams on purpose, and takes their loss for the answer.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::MSGSIZE) => {}
                Err(error) => {
                    self.called.iter_mut().for_each(|called| called.forget(destination));
                    failures.add(to, error);
                }
            }
            bytes = rest;
        }
        bytes
    }

    fn receive(
        &mut self,
        slots: &mut [u8],
        each: &mut impl FnMut(SocketAddr, &[u8]),
    ) -> io::Result<bool> {
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        let mut chunks = slots.chunks_mut(SLOT);
        let mut buffers: [IoSliceMut<'_>; BATCH_SIZE] =
            std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let mut bytes = 0;
        for _ in 0..BURST_READS {
            let count = match self.state.recv((&self.socket).into(), &mut buffers, &mut metas) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
                result => result?,
            };
            for (meta, buffer) in metas.iter().zip(&buffers).take(count) {
                bytes += meta.len;
                if let Some((called, at)) = self.called.as_mut().zip(meta.dst_ip) {
                    called.note(meta.addr, at);
                }
                for datagram in buffer[..meta.len].chunks(meta.stride.max(1)) {
                    each(unmapped(meta.addr), datagram);
                }
            }
            // A short batch emptied the queue, which saves the call that would say so.
            if count < BATCH_SIZE {
                return Ok(false);
            }
            if bytes >= BURST_BYTES {
                break;
            }
        }
        Ok(true)
    }
}
