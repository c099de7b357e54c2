//! Runs the core as a node. Start at [`Server`].

// `Driver` is all of a node but its clock, socket and threads, which it reaches through
// `World`. The server gives it real ones, and the simulation virtual ones.

mod admission;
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
mod evidence;
mod faults;
mod fence;
mod fetch;
mod folder;
mod host;
mod host_clock;
mod jobs;
mod journal;
mod lanes;
mod lease_queue;
mod leases;
mod logging;
mod losses;
mod metering;
mod network_conditions;
mod notes;
mod orders;
mod outlets;
mod peers;
mod receipts;
mod recent;
mod record;
mod relay;
mod reminders;
mod rescue;
mod restarts;
mod setup;
mod snapshots;
mod space;
mod spent_names;
mod stage;
mod start;
mod status;
mod stopper;
mod stopping;
mod tails;
mod timers;
mod world;

pub use error::Error;
pub use event_loop::Server;
pub use stopper::Stopper;

#[doc(hidden)]
pub use self::{
    archive::ArchiveWorker,
    driver::Driver,
    evidence::EvidenceRecord,
    jobs::{ArchiveJob, Chore, Done, Job, JournalJob, Reader},
    journal::JournalWorker,
    record::{Head, RecordError, RecordFile, Turn, fingerprint, record_files},
    setup::Setup,
    start::{Launched, Started, start},
    stopper::unblock_signal,
    world::{Clock, World},
};
