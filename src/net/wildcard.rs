//! What a socket on the wildcard address must do itself.
//!
//! The kernel would send each reply from the address that its routes prefer. NAT and firewalls drop
//! a reply that does not come from the address that was called.

use std::mem;
use std::net::{IpAddr, SocketAddr};

use ahash::AHashMap;

/// In each generation. A caller that has been forgotten is learnt again from its next datagram.
const MOST_CALLERS: usize = 1 << 15;

/// The address at which each remote socket last called this one.
#[derive(Default)]
pub struct Called {
    recent: AHashMap<SocketAddr, IpAddr>,
    older: AHashMap<SocketAddr, IpAddr>,
}

impl Called {
    pub fn note(&mut self, caller: SocketAddr, called: IpAddr) {
        if self.recent.len() >= MOST_CALLERS {
            self.older = mem::take(&mut self.recent);
        }
        self.recent.insert(caller, called);
    }

    pub fn by(&self, caller: SocketAddr) -> Option<IpAddr> {
        self.recent.get(&caller).or_else(|| self.older.get(&caller)).copied()
    }

    /// For when the host may no longer have that address.
    pub fn forget(&mut self, caller: SocketAddr) {
        self.recent.remove(&caller);
        self.older.remove(&caller);
    }
}

/// How a socket on `[::]` names an IPv4 address.
pub fn mapped(address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V4(v4) => (v4.ip().to_ipv6_mapped(), v4.port()).into(),
        SocketAddr::V6(_) => address,
    }
}

/// The reverse of [`mapped`].
pub fn unmapped(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip @ IpAddr::V4(_) => (ip, address.port()).into(),
        IpAddr::V6(_) => address,
    }
}
