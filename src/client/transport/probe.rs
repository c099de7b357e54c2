//! Finds out why a node does not answer.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

/// What a client can tell of a node to which it has no link.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Silence {
    /// Its name has no address, with the resolver's words.
    Unresolved(String),
    /// This host cannot send there, with the kernel's words.
    SendFailed(SocketAddr, String),
    PortRefused(SocketAddr),
    /// A node of this cluster is there, and ignores the client's calls.
    CallsIgnored(SocketAddr),
    NoAnswer(SocketAddr),
}

/// One datagram on a socket of its own, since only a connected socket learns of a refused port.
pub struct Probe {
    socket: Option<UdpSocket>,
    address: SocketAddr,
    finding: Silence,
}

impl Probe {
    pub(super) fn send(address: SocketAddr, datagram: &[u8]) -> Self {
        let (socket, finding) = match connect_and_send(address, datagram) {
            Ok(socket) => (Some(socket), Silence::NoAnswer(address)),
            Err(error) => (None, Silence::SendFailed(address, error.to_string())),
        };
        Self { socket, address, finding }
    }

    /// What is known so far.
    pub fn finding(&mut self) -> Silence {
        match self.socket.as_ref().map(|socket| socket.recv(&mut [0; 64])) {
            Some(Ok(_)) => self.finding = Silence::CallsIgnored(self.address),
            Some(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                self.finding = Silence::PortRefused(self.address);
            }
            _ => {}
        }
        self.finding.clone()
    }
}

fn connect_and_send(address: SocketAddr, datagram: &[u8]) -> io::Result<UdpSocket> {
    let socket = match address {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?,
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?,
    };
    socket.set_nonblocking(true)?;
    socket.connect(address)?;
    socket.send(datagram)?;
    Ok(socket)
}
