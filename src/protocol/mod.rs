//! The protocol, as one pure state machine: [`Node::step`].
//!
//! It has no clock, socket, file, thread or randomness, so the checker, the simulation and the
//! server all run this same code. `docs/protocol.md` gives the rules in words.

mod durable;
mod effect;
mod entry;
mod event;
mod ids;
mod input;
mod message;
mod node_set;
mod roster;
mod settings;
mod timer;

pub use durable::{Ballot, Checkpoint, Durable, Write};
pub use effect::Effect;
pub use entry::{Entry, Kind};
pub use event::{Event, Fault, Refusal, RosterReason, StepDown};
pub use ids::{Incarnation, Index, NodeId, Term, Time, Txid};
pub use input::{Input, Newcomer, Order};
pub use message::{Credential, Envelope, Message, Stretch};
pub use node_set::NodeSet;
pub use roster::{MAX_MEMBERS, Member, Roster};
pub use settings::{Limits, Settings};
pub use timer::Timer;
