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
        // The root of a freshly made file system is as good as empty.
        if named::list(&disk)?.iter().any(|name| name != "lost+found") {
            return Err(Error::FolderNotEmpty(path.into()));
        }
        make_private(&disk)?;
        let identity = Identity { cluster, id, name: name.into(), incarnation: None };
        record::store(&disk, NAME, MAGIC, &identity, &[])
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
                record::store(&disk, NAME, MAGIC, &identity, &[])?;
                incarnation
            }
        };
        Ok(Self { id: identity.id, incarnation, disk: disk.needing(NAME) })
    }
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
