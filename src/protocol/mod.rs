//! The protocol, as one pure state machine: [`Node::step`].
//!
//! It has no clock, socket, file, thread or randomness, so the checker, the simulation and the
//! server all run this same code. `docs/protocol.md` gives the rules in words.

mod cache;
mod canvass;
mod catch_up;
mod commit;
mod doubt;
mod durable;
mod effect;
mod election;
mod entries;
mod entry;
mod event;
mod flushing;
mod handover;
mod health;
mod ids;
mod input;
mod log;
mod lost_commits;
mod majority;
mod membership;
mod message;
mod node;
mod node_set;
mod pre_election;
mod progress;
mod quorum;
mod rank;
mod reads;
mod repair;
mod replica;
mod review;
mod roster;
mod sequencer;
mod settings;
mod takeover;
mod timer;

pub use durable::{Ballot, Checkpoint, Durable, Write};
pub use effect::Effect;
pub use entries::Entries;
pub use entry::{Entry, Kind};
pub use event::{Event, Fault, Refusal, RosterReason, StepDown};
pub use ids::{Incarnation, Index, NodeId, Term, Time, Txid};
pub use input::{Input, Newcomer, Order};
pub use log::Log;
pub use majority::Appointment;
pub use message::{Credential, Envelope, LogSlice, Message};
pub use node::{Node, Role};
pub use node_set::NodeSet;
pub use reads::Reads;
pub use roster::{MAX_MEMBERS, Member, Roster};
pub use settings::{Limits, Settings};
pub use takeover::{Objection, Survivor, Takeover};
pub use timer::Timer;
