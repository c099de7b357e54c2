//! Runs the core as a node. Start at [`Server`].
//!
//! [`Driver`] is all of a node but its clock, socket and threads, which it reaches through
//! [`World`]. The server gives it real ones, and the simulation virtual ones.

mod answers;
mod app_settings;
mod applying;
mod archive;
mod audit;
mod checksums;
mod clients;
mod downstream;
mod driver;
mod error;
mod event_loop;
mod faults;
mod fence;
mod fetch;
mod host;
mod jobs;
mod journal;
mod lanes;
mod leases;
mod logging;
mod metering;
mod notes;
mod outlets;
mod peers;
mod recent;
mod record;
mod relay;
mod rescue;
mod restarts;
mod setup;
mod snapshots;
mod space;
mod stage;
mod start;
mod status;
mod stopping;
mod tails;
mod timers;
mod world;

pub use archive::ArchiveWorker;
pub use driver::Driver;
pub use error::Error;
pub use event_loop::{Server, Stopper};
pub use jobs::{ArchiveJob, Chore, Done, Job, JournalJob, Reader};
pub use journal::JournalWorker;
pub use record::{Head, RecordError, RecordFile, Turn, fingerprint, record_files};
pub use setup::Setup;
pub use start::{Launched, Started, start};
pub use world::{Clock, World};
