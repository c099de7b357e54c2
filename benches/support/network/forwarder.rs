//! Carries packets between TUN devices, and holds each for a while. It needs no netem.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use tappers::Tun;

/// With this many packets on their way, more are lost, as at a router.
const MOST_HELD: usize = 65_536;

const STOP: Token = Token(usize::MAX);

pub struct Forwarder {
    stop: Waker,
    threads: Vec<JoinHandle<()>>,
    /// Packets, and their bytes.
    forwarded: Arc<[AtomicU64; 2]>,
}

struct Held {
    due: Instant,
    device: usize,
    packet: Vec<u8>,
}

impl Forwarder {
    /// `route` gives the place in `devices` of the one that leads to an address.
    pub fn start(
        mut devices: Vec<Tun>,
        delay: Duration,
        route: fn(Ipv4Addr) -> usize,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        for (place, device) in devices.iter_mut().enumerate() {
            device.set_nonblocking(true)?;
            let source = &mut SourceFd(&device.as_raw_fd());
            poll.registry().register(source, Token(place), Interest::READABLE)?;
        }
        let stop = Waker::new(poll.registry(), STOP)?;
        let (devices, forwarded) = (Arc::new(devices), Arc::<[AtomicU64; 2]>::default());
        let (exits, count) = (Arc::clone(&devices), Arc::clone(&forwarded));
        let (line, arrivals) = mpsc::sync_channel(MOST_HELD);
        let threads = vec![
            thread::spawn(move || collect(poll, &devices, &line, delay, route)),
            thread::spawn(move || deliver(&exits, &arrivals, &count)),
        ];
        Ok(Self { stop, threads, forwarded })
    }

    pub fn forwarded(&self) -> [u64; 2] {
        self.forwarded.each_ref().map(|count| count.load(Relaxed))
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        if self.stop.wake().is_ok() {
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}

fn collect(
    mut poll: Poll,
    devices: &[Tun],
    line: &SyncSender<Held>,
    delay: Duration,
    route: fn(Ipv4Addr) -> usize,
) {
    let (mut events, mut buffer) = (Events::with_capacity(16), vec![0; 1 << 16]);
    while !events.iter().any(|event| event.token() == STOP) {
        // One packet from each in turn, so that a busy site adds nothing to another's delay.
        let mut is_idle = true;
        for device in devices {
            let Ok(length) = device.recv(&mut buffer) else { continue };
            is_idle = false;
            let packet = &buffer[..length];
            if let Some(device) = destination(packet).map(route).filter(|&to| to < devices.len()) {
                let due = Instant::now() + delay;
                let _ = line.try_send(Held { due, device, packet: packet.into() });
            }
        }
        if is_idle {
            let _ = poll.poll(&mut events, None);
        }
    }
}

/// All are held equally long, so the oldest is always the next that is due.
fn deliver(devices: &[Tun], arrivals: &Receiver<Held>, [packets, bytes]: &[AtomicU64; 2]) {
    for Held { due, device, packet } in arrivals {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        packets.fetch_add(1, Relaxed);
        bytes.fetch_add(packet.len() as u64, Relaxed);
        let _ = devices[device].send(&packet);
    }
}

/// None if it is not IPv4.
fn destination(packet: &[u8]) -> Option<Ipv4Addr> {
    let address = *packet.get(16..)?.first_chunk::<4>()?;
    (packet[0] >> 4 == 4).then_some(address.into())
}
