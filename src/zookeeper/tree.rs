//! The znodes under one path, and the few things that are done to them.

use zookeeper_client::{
    Acl, Acls, AddWatchMode, AuthId, Client, CreateMode, Error, Permission, PersistentWatcher,
    Stat, WatchedEvent,
};

pub(super) const NODES: &str = "nodes";
pub(super) const LEASES: &str = "leases";
pub(super) const SEQUENCER: &str = "sequencer";
pub(super) const PROCESSOR: &str = "processor";

/// The data of the folders whose children the nodes may delete.
const CLAIM: &[u8] = b"diarchy";

/// A znode as it was read, or None if it did not exist.
pub(super) type Found = Option<(Vec<u8>, Stat)>;

pub(super) struct Watch([PersistentWatcher; 4]);

impl Watch {
    pub(super) async fn changed(&mut self) -> WatchedEvent {
        let [nodes, leases, sequencer, processor] = &mut self.0;
        tokio::select! {
            event = nodes.changed() => event,
            event = leases.changed() => event,
            event = sequencer.changed() => event,
            event = processor.changed() => event,
        }
    }
}

/// Its methods take paths from its root, with no slash in front.
pub(super) struct Tree<'a> {
    client: &'a Client,
    root: &'a str,
    acls: Vec<Acl>,
}

impl<'a> Tree<'a> {
    /// Anyone may read, since watchers are why it exists. With a digest, only its user may write.
    pub(super) fn new(client: &'a Client, root: &'a str, has_digest: bool) -> Self {
        let writer = if has_digest { AuthId::authed() } else { AuthId::anyone() };
        let acls =
            vec![Acl::new(Permission::ALL, writer), Acl::new(Permission::READ, AuthId::anyone())];
        Self { client, root, acls }
    }

    pub(super) fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root)
    }

    /// Makes the folders. One that has another program's znodes in it is never taken over.
    pub(super) async fn claim(&self) -> Result<(), Error> {
        for folder in [NODES, LEASES] {
            if self.read(folder).await?.is_none() {
                self.make_ancestors().await?;
                let options = CreateMode::Persistent.with_acls(Acls::new(&self.acls));
                self.client.mkdir(&self.path(folder), &options).await?;
            }
            match self.read(folder).await? {
                Some((data, _)) if data == CLAIM => {}
                Some((data, stat)) if data.is_empty() && stat.num_children == 0 => {
                    self.client.set_data(&self.path(folder), CLAIM, None).await?;
                }
                _ => return Err(Error::NotEmpty),
            }
        }
        Ok(())
    }

    /// The ancestors of its path are not this cluster's, so any that are missing get ZooKeeper's
    /// usual permissions, and others can still make their own paths under them.
    async fn make_ancestors(&self) -> Result<(), Error> {
        match self.root.rsplit_once('/') {
            None | Some(("", _)) => Ok(()),
            Some((parent, _)) if self.client.check_stat(parent).await?.is_some() => Ok(()),
            Some((parent, _)) => {
                self.client
                    .mkdir(parent, &CreateMode::Persistent.with_acls(Acls::anyone_all()))
                    .await
            }
        }
    }

    /// Only the cluster's own znodes, since other programs may be busy under the same path.
    pub(super) async fn watch(&self) -> Result<Watch, Error> {
        let watch = async |name, mode| self.client.watch(&self.path(name), mode).await;
        Ok(Watch([
            watch(NODES, AddWatchMode::PersistentRecursive).await?,
            watch(LEASES, AddWatchMode::PersistentRecursive).await?,
            watch(SEQUENCER, AddWatchMode::Persistent).await?,
            watch(PROCESSOR, AddWatchMode::Persistent).await?,
        ]))
    }

    pub(super) async fn read(&self, name: &str) -> Result<Found, Error> {
        self.read_all([name]).await.map(|mut found| found.pop().flatten())
    }

    /// All are asked for at once, so it takes one round trip.
    pub(super) async fn read_all(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<Found>, Error> {
        let paths: Vec<_> = names.into_iter().map(|name| self.path(name.as_ref())).collect();
        let asked: Vec<_> = paths.iter().map(|path| self.client.get_data(path)).collect();
        let mut found = Vec::new();
        for answer in asked {
            found.push(match answer.await {
                Err(Error::NoNode) => None,
                answer => Some(answer?),
            });
        }
        Ok(found)
    }

    pub(super) async fn children(&self, name: &str) -> Result<Vec<String>, Error> {
        self.client.list_children(&self.path(name)).await
    }

    /// Makes a lasting znode hold `wanted`, or not exist. It fails if that has changed since it was
    /// `found`.
    pub(super) async fn put(
        &self,
        name: &str,
        found: &Found,
        wanted: Option<&[u8]>,
    ) -> Result<(), Error> {
        let path = self.path(name);
        match (found, wanted) {
            (None, None) => Ok(()),
            (None, Some(wanted)) => self.create(&path, wanted, CreateMode::Persistent).await,
            (Some((data, _)), Some(wanted)) if data == wanted => Ok(()),
            (Some((_, stat)), Some(wanted)) => {
                self.client.set_data(&path, wanted, Some(stat.version)).await.map(drop)
            }
            (Some((_, stat)), None) => self.client.delete(&path, Some(stat.version)).await,
        }
    }

    /// Likewise for a znode that ends with this session. It replaces that of an earlier one.
    pub(super) async fn put_ephemeral(
        &self,
        name: &str,
        found: &Found,
        wanted: &[u8],
    ) -> Result<(), Error> {
        if found.as_ref().is_some_and(|(_, it)| it.ephemeral_owner == self.client.session_id().0) {
            return self.put(name, found, Some(wanted)).await;
        }
        self.put(name, found, None).await?;
        self.create(&self.path(name), wanted, CreateMode::Ephemeral).await
    }

    async fn create(&self, path: &str, data: &[u8], mode: CreateMode) -> Result<(), Error> {
        self.client.create(path, data, &mode.with_acls(Acls::new(&self.acls))).await.map(drop)
    }
}
