//! The replicated state that committed entries build: sessions, leases and the user's application.
//!
//! Everything here is deterministic, so every node reaches the same state at the same index.

mod abandoned;
mod application;
mod apply;
mod command;
mod consumers;
mod faults;
mod intake;
mod internal;
pub mod leases;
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
pub use intake::Intake;
pub use internal::Internal;
pub use outputs::{Output, Outputs, Page, Position};
pub use processing::{NO_SETTINGS, Processing};
pub use request::{Busy, Request, Response, TailEnd, View};
pub use rescue::{Capture, Rescue};
pub use sessions::MAX_SESSIONS;
pub use stage_status::{DownstreamStatus, StageStatus, UpstreamStatus};
pub use status::NodeStatus;
