//! What can go wrong on disk, with the remedy.

use std::{io, path::PathBuf};

use crate::protocol::{Index, Txid};

const REPLACE: &str = "move the data folder aside, check with `diarchy status` that the other \
    nodes can commit, then run `diarchy member replace` for this node";
const REPAIR: &str = "a node with peers cuts the log at the damage, and copies the rest from them; \
    a cluster's only node must be restored from a backup";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "an earlier write to {0} failed, so what the disk holds is unknown\n  \
         remedy: check the disk, then start the node again"
    )]
    Failed(PathBuf),

    #[error(
        "the data folder {0} does not exist\n  remedy: check the path and that its disk is \
         mounted; if the data is lost, run `diarchy member replace` for this node"
    )]
    FolderMissing(PathBuf),
    #[error(
        "the data folder {0} is empty, or has lost its identity file\n  remedy: check the path \
         and that its disk is mounted; if the data is lost, run `diarchy member replace` for \
         this node"
    )]
    FolderEmpty(PathBuf),
    #[error("the data folder {0} already holds data\n  remedy: move it aside, or choose another")]
    FolderNotEmpty(PathBuf),
    #[error(
        "the data folder {0} is in use by another process\n  \
         remedy: stop that node first, or give this one a folder of its own"
    )]
    FolderInUse(PathBuf),
    #[error(
        "the data folder {0} belongs to another cluster\n  \
         remedy: use the cluster file that was made with it, or this cluster's own folder"
    )]
    OtherCluster(PathBuf),
    #[error(
        "the data folder {path} belongs to node {owner}, not {asked}\n  \
         remedy: start {owner} on it, or give {asked} its own folder"
    )]
    OtherNode { path: PathBuf, owner: String, asked: String },
    #[error(
        "{path} has format version {version}, which is newer than this program\n  \
         remedy: run the release that wrote it, or a later one"
    )]
    NewerFormat { path: PathBuf, version: u8 },
    #[error("the identity file {0} is damaged\n  remedy: {REPLACE}")]
    IdentityDamaged(PathBuf),
    #[error("the data folder {0} has been used, but its log files are gone\n  remedy: {REPLACE}")]
    LogDeleted(PathBuf),
    #[error(
        "{0} and {1} are parts of different logs\n  \
         remedy: remove the files that were copied here from another data folder"
    )]
    MixedLogs(PathBuf, PathBuf),

    /// Found by [`super::recover`].
    #[error("the log is damaged at byte {offset} of {path}: {cause}\n  remedy: {REPAIR}")]
    LogDamaged { path: PathBuf, offset: u64, cause: &'static str },
    /// Found by [`super::Journal::load`], in a frame that was once intact.
    #[error(
        "the log has decayed at byte {offset} of {path}: a frame no longer passes its \
         checksum\n  remedy: {REPAIR}"
    )]
    LogDecayed { path: PathBuf, offset: u64 },
    #[error(
        "the log in {path} starts after entry {base}, but no intact snapshot reaches it: an \
         older log file or a snapshot is missing or damaged\n  remedy: {REPAIR}"
    )]
    NoSnapshot { path: PathBuf, base: Txid },
    #[error(
        "the end of the log, {0}, is missing or destroyed, so this node's last vote cannot be \
         known\n  remedy: {REPLACE}"
    )]
    BeyondRepair(PathBuf),
    /// A file that is read whole, such as a snapshot.
    #[error("{0} is damaged or incomplete: it fails its checksum")]
    FileDamaged(PathBuf),

    #[error("the stored outputs after entry {after} are damaged at byte {offset} of {path}")]
    OutputsDamaged { path: PathBuf, offset: u64, after: Index },
    #[error("those outputs are no longer kept: the oldest follow entry {oldest}")]
    Gone { oldest: Index },
}

impl Error {
    pub(super) fn io(action: &'static str, path: PathBuf, cause: io::Error) -> Self {
        Self::Io { action, path, cause }
    }

    /// Whether [`super::repair`] is the remedy.
    pub fn needs_repair(&self) -> bool {
        matches!(self, Self::LogDamaged { .. } | Self::LogDecayed { .. } | Self::NoSnapshot { .. })
    }

    pub fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }
}
