//! Within one session: makes the znodes match the node, again whenever either changes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use zookeeper_client::{Error, EventType, SessionState};

use super::connection::Outage;
use super::roles::Roles;
use super::tree::{LEASES, NODES, Tree, Watch};
use super::{Bulletin, News, Office, Registration, Seal};
use crate::protocol::{Credential, NodeId};

/// A burst of changes is dealt with in one pass, and a quarrel over a znode cannot spin.
const GATHER: Duration = Duration::from_millis(10);

pub(super) struct Mirror<'a, T> {
    tree: &'a Tree<'a>,
    seal: &'a Seal,
    tell: &'a T,
    relayed: BTreeMap<NodeId, Credential>,
    /// What the lease znodes hold, unless they may have changed since.
    published: Option<Office>,
}

impl<'a, T: Fn(News)> Mirror<'a, T> {
    pub(super) fn new(tree: &'a Tree<'a>, seal: &'a Seal, tell: &'a T) -> Self {
        Self { tree, seal, tell, relayed: BTreeMap::new(), published: None }
    }

    /// It ends at any loss of contact, since changes made meanwhile are never reported.
    pub(super) async fn run(
        &mut self,
        bulletins: &mut watch::Receiver<Bulletin>,
        outage: &mut Outage,
    ) -> Result<Infallible, Error> {
        self.published = None;
        self.tree.claim().await?;
        let mut watcher = self.tree.watch().await?;
        loop {
            let bulletin = bulletins.borrow_and_update().clone();
            match self.pass(&bulletin).await {
                Ok(()) => outage.end(),
                // Someone else has just written, which the watch will report.
                Err(Error::BadVersion | Error::NodeExists) => {}
                Err(error) => return Err(error),
            }
            tokio::select! {
                changed = bulletins.changed() => changed.or(Err(Error::ClientClosed))?,
                changed = self.next_change(&mut watcher) => changed?,
            }
            let gathered = tokio::time::sleep(GATHER);
            tokio::pin!(gathered);
            loop {
                tokio::select! {
                    () = &mut gathered => break,
                    changed = self.next_change(&mut watcher) => changed?,
                }
            }
        }
    }

    pub(super) fn withdraw_credentials(&mut self) {
        self.relay(BTreeMap::new());
    }

    async fn next_change(&mut self, watcher: &mut Watch) -> Result<(), Error> {
        let event = watcher.changed().await;
        if event.event_type == EventType::Session {
            return match event.session_state {
                SessionState::Expired => Err(Error::SessionExpired),
                _ => Err(Error::ConnectionLoss),
            };
        }
        self.published.take_if(|_| event.path.starts_with(&self.tree.path(LEASES)));
        Ok(())
    }

    /// The roles are read before the registrations, and a new sequencer registers before it writes
    /// them. So a deposed one either sees its successor's term, or has its writes refused.
    async fn pass(&mut self, bulletin: &Bulletin) -> Result<(), Error> {
        let mut roles = None;
        if let Some(office) = &bulletin.office {
            let with_leases = self.published.as_ref() != Some(office);
            roles = Some(Roles::read(self.tree, bulletin, office, with_leases).await?);
        }
        let peers = self.register(bulletin).await?;
        let is_deposed = peers.iter().any(|it| it.has_sequencer && it.term > bulletin.term);
        self.relay(peers.iter().filter_map(|it| Some((it.id, it.credential?))).collect());
        if let Some(roles) = roles.filter(|_| !is_deposed) {
            self.published = None;
            roles.write(self.tree).await?;
            self.published.clone_from(&bulletin.office);
        }
        Ok(())
    }

    /// Brings its own znode up to date, and gives those of its peers whose seals are good.
    async fn register(&self, bulletin: &Bulletin) -> Result<Vec<Registration>, Error> {
        let &Bulletin { id, term, has_sequencer, faults, credential, ref roster, .. } = bulletin;
        let znodes: Vec<_> =
            roster.members.iter().map(|member| format!("{NODES}/{}", member.name)).collect();
        let found = self.tree.read_all(&znodes).await?;
        let mut peers = Vec::new();
        for ((member, znode), found) in roster.members.iter().zip(&znodes).zip(found) {
            if member.id == id {
                let [name, site, address] =
                    [&member.name, &member.site, &member.address].map(String::clone);
                let own = Registration {
                    id,
                    name,
                    site,
                    address,
                    term,
                    has_sequencer,
                    faults,
                    credential,
                };
                self.tree.put_ephemeral(znode, &found, &self.seal.close(own)).await?;
            } else {
                let peer = found.and_then(|(data, _)| self.seal.open(&data));
                peers.extend(peer.filter(|peer| peer.id == member.id));
            }
        }
        Ok(peers)
    }

    fn relay(&mut self, current: BTreeMap<NodeId, Credential>) {
        let before = std::mem::replace(&mut self.relayed, current);
        for &gone in before.keys().filter(|peer| !self.relayed.contains_key(peer)) {
            (self.tell)(News::Relayed(gone, None));
        }
        for (&peer, credential) in &self.relayed {
            if before.get(&peer) != Some(credential) {
                (self.tell)(News::Relayed(peer, Some(*credential)));
            }
        }
    }
}
