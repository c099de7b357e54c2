//! The replicated state that committed entries build: sessions, leases and the user's application.
//!
//! Everything here is deterministic, so every node reaches the same state at the same index.

mod abandoned;
mod application;
mod apply;
mod command;
mod consumers;
mod faults;
mod history;
mod intake;
mod internal;
pub mod leases;
mod meters;
mod once;
mod outputs;
mod processing;
mod request;
mod rescue;
mod sessions;
mod spent_names;
mod stage_status;
mod status;

pub use abandoned::Abandoned;
pub use application::{Application, Failure, Image, MAX_MESSAGE};
pub use apply::Service;
pub use command::{
    Answer, ClientId, Command, Digest, MAX_IN_FLIGHT, MAX_SESSION_NAME, Operation, SessionId,
    SessionRefusal, Which,
};
pub use consumers::{Consumers, MAX_STAGES};
pub use faults::FaultWindow;
pub use history::{Election, HISTORY_KEPT, History, HistoryPage, Note, Record};
pub use intake::Intake;
pub use internal::Internal;
pub use meters::{Latencies, Meters};
pub use once::{KEY_LIFETIME, KeyedOutcome, KeyedRequest, MAX_KEYS};
pub use outputs::{Output, Outputs, Page, Position};
pub use processing::{NO_SETTINGS, Processing};
pub use request::{Busy, Request, Response, TailEnd, View};
pub use rescue::{Capture, Rescue};
pub use sessions::MAX_SESSIONS;
pub use stage_status::{DownstreamStatus, StageStatus, UpstreamStatus};
pub use status::NodeStatus;
