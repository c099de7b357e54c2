//! Checks a node's `HOST:PORT`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// An address in a form in which two spellings of the same one are equal.
#[derive(PartialEq, Eq)]
pub enum Address {
    Literal(SocketAddr),
    Name(String, u16),
}

impl Address {
    /// The error completes "the address …".
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (host, port) = text.rsplit_once(':').ok_or("has no port")?;
        let port =
            port.parse().ok().filter(|&port| port != 0).ok_or("has no port from 1 to 65535")?;
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Self::literal(address);
        }
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        if host == "localhost" {
            return Self::literal((Ipv4Addr::LOCALHOST, port).into());
        }
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let is_numeric = host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if host.len() > 253 || is_numeric || !host.split('.').all(is_label) {
            return Err("has a host that is neither a DNS name nor an IP address");
        }
        Ok(Self::Name(host, port))
    }

    fn literal(address: SocketAddr) -> Result<Self, &'static str> {
        let ip = address.ip();
        if ip.to_canonical().is_unspecified() {
            Err("is a wildcard, to which other nodes cannot send")
        } else if ip != ip.to_canonical() {
            Err("is an IPv4 address written as IPv6")
        } else if ip.is_multicast() || ip == IpAddr::V4(Ipv4Addr::BROADCAST) {
            Err("names many hosts")
        } else {
            Ok(Self::Literal(address))
        }
    }

    pub fn is_other_version_than(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Literal(a), Self::Literal(b)) if a.is_ipv4() != b.is_ipv4())
    }
}
