//! Who the clients are. It changes only through the log, and holds no secret.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BadGrant, DEFAULT_CLIENT, MAX_CLIENTS, Rights};
use crate::protocol::Index;

/// The holder of an older one gets no answer, in place of being told that it is revoked.
const REVOKED_KEPT: usize = 4096;

/// The index of the entry that gave a client its present rights.
pub type GrantId = Index;

/// A named client's name, or None for `default`.
pub type Sender = Option<Arc<str>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedClient {
    pub name: Arc<str>,
    /// The public half of its key.
    pub key: [u8; 32],
    pub rights: Rights,
}

/// These are stored in logs: add new ones at the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessChange {
    /// Admits a client, or changes the rights of the one with this name and key.
    Grant(NamedClient),
    Revoke(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessTable {
    clients: BTreeMap<GrantId, NamedClient>,
    /// Names and keys, oldest first.
    revoked: VecDeque<(Arc<str>, [u8; 32])>,
    is_default_revoked: bool,
    changed: Index,
}

impl AccessTable {
    /// The index of the last change.
    pub fn changed(&self) -> Index {
        self.changed
    }

    /// Until then the cluster has only `default`, and its log nothing that release 0.1.0 lacks.
    pub fn is_in_use(&self) -> bool {
        self.changed > Index::ZERO
    }

    /// The named ones.
    pub fn clients(&self) -> impl Iterator<Item = &NamedClient> {
        self.clients.values()
    }

    /// Those of a grant, or with None those of `default`, if they still hold.
    pub fn rights(&self, grant: Option<GrantId>) -> Option<&Rights> {
        static ALL: Rights = Rights::ALL;
        match grant {
            Some(grant) => Some(&self.clients.get(&grant)?.rights),
            None => (!self.is_default_revoked).then_some(&ALL),
        }
    }

    /// Likewise.
    pub fn sender(&self, grant: Option<GrantId>) -> Option<Sender> {
        match grant {
            Some(grant) => Some(Some(self.clients.get(&grant)?.name.clone())),
            None => (!self.is_default_revoked).then_some(None),
        }
    }

    pub fn grant_of(&self, key: &[u8; 32]) -> Option<GrantId> {
        self.clients.iter().find(|(_, client)| client.key == *key).map(|(&grant, _)| grant)
    }

    /// Of the named clients, and of those revoked lately, who are to be told so.
    pub fn known_keys(&self) -> impl Iterator<Item = [u8; 32]> {
        self.clients().map(|client| client.key).chain(self.revoked.iter().map(|&(_, key)| key))
    }

    /// Whether a client has this name, or had it lately.
    pub fn knows(&self, name: &str) -> bool {
        name == DEFAULT_CLIENT
            || self.named(name).is_some()
            || self.revoked.iter().any(|(it, _)| **it == *name)
    }

    /// Whether the table is as the change would leave it.
    pub fn shows(&self, change: &AccessChange) -> bool {
        match change {
            AccessChange::Grant(client) => self.named(&client.name) == Some(client),
            AccessChange::Revoke(name) if name == DEFAULT_CLIENT => self.is_default_revoked,
            AccessChange::Revoke(name) => self.named(name).is_none(),
        }
    }

    /// Why the change would do nothing.
    pub fn check(&self, change: &AccessChange) -> Result<(), BadGrant> {
        let AccessChange::Grant(NamedClient { name, key, rights }) = change else { return Ok(()) };
        rights.check(name)?;
        match self.named(name) {
            Some(holder) if holder.key == *key => Ok(()),
            Some(_) => Err(BadGrant::NameTaken),
            None if self.known_keys().any(|known| known == *key) => Err(BadGrant::KeyTaken),
            None if self.clients.len() >= MAX_CLIENTS => Err(BadGrant::Full),
            None => Ok(()),
        }
    }

    /// New rights come with a new [`GrantId`], so entries that were let in under the old are void.
    pub fn apply(&mut self, index: Index, change: AccessChange) {
        if self.shows(&change) || self.check(&change).is_err() {
            return;
        }
        self.changed = index;
        match change {
            AccessChange::Grant(client) => {
                self.clients.retain(|_, it| it.name != client.name);
                self.clients.insert(index, client);
            }
            AccessChange::Revoke(name) => {
                self.is_default_revoked |= name == DEFAULT_CLIENT;
                let gone = self.clients.extract_if(.., |_, it| *it.name == name);
                self.revoked.extend(gone.map(|(_, it)| (it.name, it.key)));
                self.revoked.drain(..self.revoked.len().saturating_sub(REVOKED_KEPT));
            }
        }
    }

    fn named(&self, name: &str) -> Option<&NamedClient> {
        self.clients().find(|client| *client.name == *name)
    }
}
