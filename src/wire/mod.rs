//! Sealed, ordered links over datagrams. `docs/wire.md` has the format and the security model.

mod backlog;
mod budget;
pub mod codec;
mod counters;
mod endpoint;
mod frame;
mod handshake;
mod header;
mod incoming;
mod key;
mod link;
mod mtu;
mod opening;
mod options;
mod outgoing;
mod pacer;
mod parity;
mod peer;
mod queueing;
mod replay;
mod round_trip;
mod send_queue;
mod session;
mod superseded_proof;
mod window;

pub use counters::Counters;
pub use endpoint::Endpoint;
pub(crate) use key::sha256;
pub use key::{Identity, Key, Keys, PublicKey};
pub use options::{MAX_HELLO, MAX_MESSAGE, MAX_PACKET, MIN_PACKET, Options};
pub use peer::{Class, Event, LinkId, Mismatch, Peer, Run, SendError};
pub use superseded_proof::SupersededProof;
