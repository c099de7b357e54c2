//! Checks a node's `HOST:PORT`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

pub const LOCAL_REMEDY: &str = "give one of the host's own addresses or a wildcard, such as 10.0.0.1:7000, 0.0.0.0:7000 or [::]:7000";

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

    /// Like [`Self::parse`], but a wildcard will do, since nobody sends to it. That gives None.
    pub fn parse_local(text: &str) -> Result<Option<Self>, &'static str> {
        match text.parse::<SocketAddr>() {
            Ok(address) if address.ip().is_unspecified() && address.port() != 0 => Ok(None),
            _ => Self::parse(text).map(Some),
        }
    }

    /// Whether a node that is reached at this address can listen at `local`.
    pub fn check_listen(&self, local: &str) -> Result<(), &'static str> {
        let is_v4_wildcard = local.starts_with("0.0.0.0:");
        let is_apart = match Self::parse_local(local)? {
            Some(local) => local.is_other_version_than(self),
            None => is_v4_wildcard && matches!(self, Self::Literal(SocketAddr::V6(_))),
        };
        if is_apart { Err("is of another IP version than the node's address") } else { Ok(()) }
    }

    fn literal(address: SocketAddr) -> Result<Self, &'static str> {
        let ip = address.ip();
        if ip.to_canonical().is_unspecified() {
            Err("is a wildcard, which only `listen` may be: other nodes cannot send to it")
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
