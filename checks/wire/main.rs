//! The codec, links over a virtual network, and real sockets.

mod codec;
mod delivery;
mod format;
mod limits;
mod network;
mod opening;
mod paths;
mod resolver;
mod security;
mod sockets;
