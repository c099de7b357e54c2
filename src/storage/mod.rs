//! What a node keeps on disk: the journal, snapshots and outputs. Start at [`recover`].
//!
//! Every call blocks, and none starts a thread. All but [`DataFolder`] is generic over [`Disk`], so
//! the simulation runs this same code. `docs/formats.md` gives the bytes.

pub(crate) mod checksum;
mod disk;
mod draft;
mod error;
mod files;
mod folder;
mod journal;
mod named;
mod options;
mod outputs;
mod record;
mod recovery;
mod run_state;
mod snapshots;

pub use disk::{Disk, DiskFile, PAGE};
pub use draft::Draft;
pub use error::Error;
pub use files::Files;
pub use folder::DataFolder;
pub use journal::{Journal, Removal, Spare};
pub use options::Options;
pub use outputs::{Block, ChecksumFiles, Outputs, OutputsFlush, Rebuild, surviving_outputs};
pub use recovery::{Notice, Recovered, Repaired, found, newest_roster, recover, repair};
pub use run_state::RunState;
pub use snapshots::{OutgoingSnapshot, Snapshot, Snapshots};
