//! The replicated state that committed entries build: sessions, leases and the user's application.
//!
//! Everything here is deterministic, so every node reaches the same state at the same index.

mod abandoned;
mod application;
mod apply;
mod command;
mod consumers;
mod details;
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
pub use command::{Digest, SessionId, SessionRefusal};
pub use details::{Condition, NodeDetails};
pub use once::{KEY_LIFETIME, KeyedOutcome};
pub use outputs::{Output, Outputs, Position};
pub use request::{Busy, TailEnd};
pub use status::NodeStatus;

#[doc(hidden)]
pub use self::{
    apply::Service,
    command::{Answer, ClientId, Command, MAX_IN_FLIGHT, MAX_SESSION_NAME, Operation, Which},
    consumers::{Consumers, MAX_STAGES},
    faults::FaultWindow,
    history::{Election, HISTORY_KEPT, History, HistoryPage, Note, Record},
    intake::Intake,
    internal::Internal,
    meters::{Latencies, Meters},
    once::{KeyedRequest, MAX_KEYS},
    outputs::Page,
    processing::{NO_SETTINGS, Processing},
    request::{Request, Response, StageToken, UNREADABLE, View},
    rescue::{Capture, Rescue},
    sessions::MAX_SESSIONS,
    spent_names::SPENT_NAMES_KEPT,
    stage_status::{DownstreamStatus, StageStatus, UpstreamStatus, place_of},
};
