//! The codec, links over a virtual network, and real sockets.

mod classes;
mod codec;
mod congestion;
mod delivery;
mod format;
mod limits;
mod network;
mod opening;
mod paths;
mod resolver;
mod security;
mod sockets;
