//! Sockets.

#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "node")]
pub mod resolver;
#[cfg(feature = "node")]
pub mod udp;
#[cfg(feature = "node")]
mod wildcard;
