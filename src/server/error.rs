//! Why a node does not start, or stops.

use std::io;

use crate::protocol::Index;
use crate::service::{Failure, NewerEntry};
use crate::{config, storage};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(
        "cannot listen on {address}: {cause}\n  remedy: check that the address is this host's and \
         that nothing else uses the port, or change it in cluster.toml"
    )]
    Listen { address: String, cause: io::Error },
    #[error(
        "cluster.toml sets {setting}, which this build lacks\n  remedy: build with the cargo \
         feature `{feature}`, or remove that line"
    )]
    NotBuilt { setting: &'static str, feature: &'static str },
    #[error("the system refused a thread or an event queue: {0}")]
    System(#[from] io::Error),
    #[error(
        "cannot record in {folder}: {cause}\n  remedy: make that a writable folder, or do not record"
    )]
    Record { folder: std::path::PathBuf, cause: io::Error },
    #[error(
        "a {limit} of {size} bytes is too small: lease renewals alone could fill it\n  remedy: \
         set `limits.{limit}` to {least} or more"
    )]
    LimitTooSmall { limit: &'static str, size: usize, least: usize },
    #[error("a disk thread has crashed")]
    DiskThread,
    #[error("the disk did not finish its last writes within {0:?}; nothing acknowledged is lost")]
    DiskHung(std::time::Duration),
    #[error("the application cannot start: {0}")]
    Application(Failure),
    #[error("cannot read the snapshot: {0}")]
    Snapshot(Failure),
    #[error(transparent)]
    NewerEntry(#[from] NewerEntry),
    #[error("the application failed when it was given the app_settings of cluster.toml: {0}")]
    Settings(Failure),
    #[error(
        "the stored outputs after entry {0} are lost, and there is no other node to copy them \
         from\n  remedy: restore the cluster from a backup"
    )]
    OutputsLost(Index),
    #[error(
        "the cluster knows {0} by another data folder, so this one has none of its votes or \
         entries\n  remedy: put the original folder back; if it is lost, move this one aside and \
         run `diarchy member replace DIR {0}`"
    )]
    Impostor(String),
    #[error(
        "this data folder belongs to a member that has been removed or replaced\n  remedy: use \
         the folder that `diarchy member replace` made, or move this one aside and run `diarchy \
         member add`"
    )]
    Removed,
    #[error(
        "a takeover or a restore has founded a new cluster in place of this one\n  remedy: use the \
         cluster folder that it wrote; to bring this host into it, run `diarchy member add`"
    )]
    Superseded,
}
