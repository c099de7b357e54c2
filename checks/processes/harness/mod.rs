//! Starts clusters of real nodes, harms them, and runs commands against them.

mod cluster;
mod operating;
mod process;
mod relay;
mod traffic;

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;
use std::time::{Duration, Instant};

pub use cluster::{Cluster, FIVE, Layout, ONE, THREE};
pub use operating::names;
pub use process::{Finished, Process, diarchy, terminal};
pub use traffic::{Traffic, submit_with_keys};

/// Only a test that fails waits this long, so it can suit a machine that is very busy.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until there is a result.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let since = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(since.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(
            (since.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(200)),
        );
    }
}

/// A line for each number, each unlike any other.
pub fn numbered(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|number| format!("order,{number},{}\n", number * 7919 % 1000)).collect()
}

/// An address that nothing else will take, even while its node is down: the host part comes from
/// this process's id, and the port is below those that the kernel hands out.
pub fn private_address() -> SocketAddr {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    let own = Ipv4Addr::new(127, high + 1, middle, low);
    let host = if cfg!(target_os = "linux") { own } else { Ipv4Addr::LOCALHOST };
    let mut addresses = (0..100).map(|_| (host, NEXT_PORT.fetch_add(1, Ordering::Relaxed)).into());
    addresses.find(|address| UdpSocket::bind(address).is_ok()).expect("a loopback port is free")
}
