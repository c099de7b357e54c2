//! Runs the core as a node. Start at [`Server`].

// `Driver` is all of a node but its clock, socket and threads, which it reaches through an
// `Environment`. `runtime` gives it real ones, and the simulation virtual ones. Each other folder
// is one part of the driver; `docs/architecture.md` has the diagram.

mod admission;
mod clients;
mod context;
mod disk;
mod driver;
mod environment;
mod error;
mod jobs;
mod observe;
mod peers;
mod pipeline;
mod runtime;
mod setup;
mod start;
mod state;
mod timers;

pub use error::Error;
pub use runtime::{Server, Stopper};

use context::Context;

#[doc(hidden)]
pub use self::{
    driver::Driver,
    environment::{Clock, Environment},
    jobs::{
        AppJob, ArchiveJob, BackgroundJob, DiskDone, Done, Job, JournalJob, StateDone, Workers,
    },
    observe::record::{Head, RecordError, RecordFile, Turn, fingerprint, record_files},
    runtime::unblock_signal,
    setup::Setup,
    start::{Started, start},
    state::{Applied, Batch},
};
