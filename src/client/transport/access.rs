//! What a client needs from a cluster folder.

use std::path::Path;
use std::time::Duration;

use super::Routes;
use crate::config::{Cluster, Error};
use crate::wire::Options;

/// A cluster file, and one key.
#[derive(Clone, Debug)]
pub struct Access {
    pub cluster: Cluster,
    options: Options,
}

impl Access {
    pub fn client(folder: &Path) -> Result<Self, Error> {
        Self::to(Cluster::load(folder)?)
    }

    /// A client's, from a cluster file that is already loaded.
    pub(crate) fn to(cluster: Cluster) -> Result<Self, Error> {
        Ok(Self { options: cluster.client_options()?, cluster })
    }

    pub fn operator(folder: &Path) -> Result<Self, Error> {
        let cluster = Cluster::load(folder)?;
        Ok(Self { options: cluster.operator_options()?, cluster })
    }

    pub(crate) fn with(cluster: Cluster, options: Options) -> Self {
        Self { cluster, options }
    }

    pub(super) fn options(&self) -> Options {
        self.options.clone()
    }

    /// Whom to ask first.
    pub fn routes(&self) -> Routes {
        let contacts = self.cluster.contacts();
        Routes::new(contacts.map(|it| (it.id, it.name.clone(), it.address.clone())).collect())
    }

    /// The cluster's T.
    pub fn timeout(&self) -> Duration {
        self.cluster.timeout
    }
}
