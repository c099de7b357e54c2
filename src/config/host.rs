//! What one host chooses for its own node, in place of what the cluster folder says.

use std::path::Path;

use super::address::{Address, LOCAL_REMEDY};
use super::{Cluster, Error};
use crate::storage::DataFolder;

impl Cluster {
    /// Has the node listen at `local`, which may be a wildcard. Others still call its `address`.
    pub fn listen_at(&mut self, name: &str, local: &str) -> Result<(), Error> {
        let id = self.node(name)?.id;
        for node in self.nodes.iter_mut().filter(|node| node.id == id && !node.removed) {
            Address::parse(&node.address).and_then(|it| it.check_listen(local)).map_err(
                |fault| {
                    let cause = format!("node {name} cannot listen at {local:?}, which {fault}");
                    Error::new(&self.dir, cause, LOCAL_REMEDY)
                },
            )?;
            node.listen = Some(local.into());
        }
        Ok(())
    }

    /// Makes `folder` the node's data folder. If that is empty or missing, and the node has never
    /// run, its folder in `data/` moves there.
    pub fn keep_data_in(&mut self, name: &str, folder: impl AsRef<Path>) -> Result<(), Error> {
        self.node(name)?;
        let (old, new) = (self.data_folder(name), folder.as_ref());
        self.data_folders.insert(name.into(), new.into());
        if DataFolder::is_vacant(&old) {
            return Ok(());
        }
        // An unused copy would let a node whose volume is lost start afresh, as if it had never run.
        if !DataFolder::is_vacant(new) {
            // One that cannot be removed cannot be moved later either.
            let _ = DataFolder::discard_unused(&old, new);
            return Ok(());
        }
        let remedy = format!("stop the node, and move the files in {} there", old.display());
        match DataFolder::move_unused(&old, new) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::new(
                new,
                format!("it is empty, and node {name} has data elsewhere"),
                remedy,
            )),
            Err(error) => Err(Error::new(
                new,
                format!("cannot move the new node's data folder there: {error}"),
                remedy,
            )),
        }
    }
}
