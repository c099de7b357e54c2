//! Data centres a fixed delay apart.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use tappers::Tun;

use super::Namespace;
use super::forwarder::Forwarder;

/// A namespace for each site. Packets within one are not delayed.
pub struct Sites {
    namespaces: Vec<Namespace>,
    forwarder: Forwarder,
}

impl Sites {
    /// Each site has the addresses of hosts 0 to `hosts - 1`. `delay` is one way.
    pub fn new(sites: usize, hosts: usize, delay: Duration) -> io::Result<Self> {
        let (mut namespaces, mut devices) = (Vec::new(), Vec::new());
        for site in 0..sites {
            let namespace = Namespace::new()?;
            // It is the first in its namespace, and so is named tun0.
            devices.push(namespace.within(Tun::new)??);
            for host in 0..hosts {
                let address = Self::address(site, host);
                namespace.run("ip", &format!("address add {address}/16 dev tun0"))?;
            }
            namespace.run("ip", "link set tun0 txqueuelen 10000 up")?;
            namespaces.push(namespace);
        }
        let site_of = |address: Ipv4Addr| usize::from(address.octets()[2]);
        Ok(Self { namespaces, forwarder: Forwarder::start(devices, delay, site_of)? })
    }

    /// A socket that is bound to no address sends from that of host 0.
    pub fn address(site: usize, host: usize) -> Ipv4Addr {
        Ipv4Addr::new(10, 0, site as u8, host as u8 + 1)
    }

    pub fn site(&self, site: usize) -> &Namespace {
        &self.namespaces[site]
    }

    /// Limits what each site can send, with a token bucket such as `rate 10mbit burst 16kb
    /// latency 50ms`. It needs `tc`.
    pub fn throttle(&self, bucket: &str) -> io::Result<()> {
        let words = format!("qdisc replace dev tun0 root tbf {bucket}");
        self.namespaces.iter().try_for_each(|site| site.run("tc", &words))
    }

    /// How many packets have crossed between sites.
    pub fn crossings(&self) -> u64 {
        self.forwarder.forwarded()[0]
    }

    pub fn bytes_crossed(&self) -> u64 {
        self.forwarder.forwarded()[1]
    }
}
