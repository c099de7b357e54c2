//! The data folder, bound to one node of one cluster.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{Disk, Error, Files, Options, journal, named, record};
use crate::protocol::{Incarnation, NodeId};

const NAME: &str = "identity";
const MAGIC: &record::Magic = b"diarchyI";

#[derive(Serialize, Deserialize)]
struct Identity {
    cluster: [u8; 16],
    id: NodeId,
    name: String,
    /// Absent until first use, so that no two copies of a new folder share one.
    incarnation: Option<Incarnation>,
}

/// An open data folder. It stays locked while this or any clone of its disk lives.
#[derive(Debug)]
pub struct DataFolder {
    pub id: NodeId,
    pub incarnation: Incarnation,
    pub disk: Files,
}

impl DataFolder {
    /// Makes the folder of a node that has never run. One that exists must be empty.
    pub fn create(
        path: impl AsRef<Path>,
        cluster: [u8; 16],
        id: NodeId,
        name: &str,
    ) -> Result<(), Error> {
        let path = path.as_ref();
        make_durably(path).map_err(|cause| Error::io("create", path.into(), cause))?;
        let disk = Files::lock(path)?;
        if !contents(&disk)?.is_empty() {
            return Err(Error::FolderNotEmpty(path.into()));
        }
        make_private(&disk)?;
        let identity = Identity { cluster, id, name: name.into(), incarnation: None };
        record::store(&disk, NAME, MAGIC, &identity)
    }

    /// Whether it is missing or empty.
    pub fn is_vacant(path: &Path) -> bool {
        let found = Files::lock(path).and_then(|disk| contents(&disk));
        found.map_or_else(|error| matches!(error, Error::FolderMissing(_)), |it| it.is_empty())
    }

    /// Moves what [`Self::create`] made, to any file system. False if the folder holds more.
    pub fn move_unused(from: &Path, to: &Path) -> Result<bool, Error> {
        let old = Files::lock(from)?;
        let Some(Identity { cluster, id, name, .. }) = unused(&old)? else { return Ok(false) };
        Self::create(to, cluster, id, &name)?;
        named::remove(&old, NAME)
            .inspect_err(|_| drop(Files::lock(to).and_then(|new| named::remove(&new, NAME))))?;
        named::flush_names(&old).map(|()| true)
    }

    /// Empties `copy`, if it is only what [`Self::create`] made for the node that `kept` is of.
    pub fn discard_unused(copy: &Path, kept: &Path) -> Result<(), Error> {
        // If the two are one folder, the second lock fails.
        let (copy, kept) = (Files::lock(copy)?, Files::lock(kept)?);
        let node = |it: Identity| (it.cluster, it.id);
        let (unused, kept) =
            (unused(&copy)?.map(node), record::load(&kept, NAME, MAGIC)?.map(node));
        if unused.is_some() && unused == kept {
            named::remove(&copy, NAME)?;
        }
        named::flush_names(&copy)
    }

    /// Whether it is just as [`Self::create`] left it for this node.
    pub fn is_new(path: &Path, cluster: [u8; 16], id: NodeId) -> bool {
        let identity = Files::lock(path).and_then(|disk| record::load(&disk, NAME, MAGIC));
        let is_it = |it: Identity| (it.cluster, it.id, it.incarnation) == (cluster, id, None);
        identity.ok().flatten().is_some_and(is_it)
    }

    /// Locks the folder, and checks that it is this node's before writing anything.
    pub fn open(path: impl AsRef<Path>, cluster: [u8; 16], name: &str) -> Result<Self, Error> {
        let path = path.as_ref();
        let disk = Files::lock(path)?;
        let mut identity: Identity = match record::load(&disk, NAME, MAGIC) {
            Err(Error::FileDamaged(path)) => return Err(Error::IdentityDamaged(path)),
            loaded => loaded?.ok_or_else(|| Error::FolderEmpty(path.into()))?,
        };
        if identity.cluster != cluster {
            return Err(Error::OtherCluster(path.into()));
        }
        if identity.name != name {
            return Err(Error::OtherNode {
                path: path.into(),
                owner: identity.name,
                asked: name.into(),
            });
        }
        make_private(&disk)?;
        let incarnation = match identity.incarnation {
            Some(incarnation) if journal::exists(&disk)? => incarnation,
            Some(_) => return Err(Error::LogDeleted(path.into())),
            None => {
                // The log comes first, so that an incarnation without one always means loss.
                journal::create_if_absent(&disk, &Options::default())?;
                let incarnation = Incarnation(named::random(&disk)?);
                identity.incarnation = Some(incarnation);
                record::store(&disk, NAME, MAGIC, &identity)?;
                incarnation
            }
        };
        Ok(Self { id: identity.id, incarnation, disk: disk.needing(NAME) })
    }
}

/// The root of a freshly made file system is as good as empty.
fn contents(disk: &Files) -> Result<Vec<String>, Error> {
    Ok(named::list(disk)?.into_iter().filter(|name| name != "lost+found").collect())
}

/// The identity of a folder that holds nothing else, and on which no node has run.
fn unused(disk: &Files) -> Result<Option<Identity>, Error> {
    let is_alone = contents(disk)? == [NAME];
    Ok(record::load(disk, NAME, MAGIC)?
        .filter(|it: &Identity| is_alone && it.incarnation.is_none()))
}

fn make_private(disk: &Files) -> Result<(), Error> {
    disk.make_private().map_err(|cause| Error::io("examine", disk.path(""), cause))
}

/// Makes the folder and any missing parents, and flushes the name of each.
fn make_durably(path: &Path) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|path| !path.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    let mut parents = path.ancestors().skip(1).take(missing);
    parents.try_for_each(|parent| File::open(parent)?.sync_all())
}
