//! The replicated state that committed entries build: sessions, leases and the user's application.
//!
//! Everything here is deterministic, so every node reaches the same state at the same index.

mod abandoned;
pub mod access;
mod api;
mod application;
mod command;
mod consumers;
mod coordination;
mod faults;
mod history;
mod image;
mod intake;
mod internal;
pub mod kv;
pub mod leases;
mod once;
mod outputs;
mod page;
mod position;
mod processing;
mod sealed_keys;
mod sessions;
mod skips;
mod spent_names;
mod state;
mod timers;
mod topics;

pub use abandoned::Abandoned;
pub use api::details::{Condition, NodeDetails};
pub use api::request::{Busy, TailEnd};
pub use api::status::NodeStatus;
pub use application::{Application, Failure, Image, MAX_MESSAGE, Upcoming};
pub use command::{Digest, SessionId, SessionRefusal};
pub use once::{KEY_LIFETIME, KeyedOutcome};
pub use outputs::Outputs;
pub use page::Output;
pub use position::Position;
pub use skips::Skip;
pub use timers::{MAX_TIMER_ID, MAX_TIMERS};
pub use topics::{MAX_PREFIXES, MAX_TOPIC, TooManyTopics, Topics};

#[doc(hidden)]
pub use self::{
    api::admin::{AdminRequest, Capture},
    api::meters::{Latencies, Meters, Timing},
    api::read::{Found, Read},
    api::request::{Request, Response, StageToken, UNREADABLE, View},
    api::stage_status::{DownstreamStatus, StageStatus, UpstreamStatus, place_of},
    command::{Answer, ClientId, Command, MAX_IN_FLIGHT, MAX_SESSION_NAME, Operation, Which},
    consumers::{Consumers, MAX_STAGES},
    coordination::{Coordination, NewerEntry, Routed},
    faults::FaultWindow,
    history::{Election, HISTORY_KEPT, History, HistoryPage, Note, Record},
    intake::Intake,
    internal::Internal,
    once::{KeyedRequest, MAX_KEYS},
    page::{OutputRecord, Page, without_labels},
    processing::{Call, NO_SETTINGS, Processing},
    sealed_keys::SEALED_KEYS_BUDGET,
    sessions::MAX_SESSIONS,
    skips::Skips,
    spent_names::SPENT_NAMES_KEPT,
    state::{Service, Summary},
    timers::{TimerChange, TimerOutlook, Timers},
    topics::Selection,
};
