//! Reads and writes keys.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use futures_lite::future::block_on;

use super::KeyWatch;
use crate::client::calls::{Role, Subject};
use crate::client::{Caller, Client, Error, Stall};
use crate::protocol::Index;
use crate::service::kv::{Conditions, Item, KeyChange, KeyWrite, Version, check_key, check_prefix};
use crate::service::{Answer, Busy, Found, Read, Request};
use crate::wire::{codec, sha256};

/// A write names a commit that is no older than this, so that few other writes lie between the two.
const RECENT: Duration = Duration::from_millis(500);

/// How often a long list is begun before it gives way to the writers.
const MOST_TRIES: usize = 3;

/// A cluster's keys and values. Every read and write is linearizable, and is retried through
/// failover. Threads and tasks may share it.
#[derive(Clone)]
pub struct Keys(Caller);

impl Client {
    pub fn keys(&self) -> Result<Keys, Error> {
        self.caller().map(Keys)
    }
}

impl Keys {
    pub fn get(&self, key: &str) -> Result<Option<Item>, Error> {
        block_on(self.get_async(key))
    }

    /// Like [`Self::get`].
    pub async fn get_async(&self, key: &str) -> Result<Option<Item>, Error> {
        check_key(key)?;
        match self.0.read(Role::Processor, Read::Get(key.into())).await? {
            (_, Found::Value(item)) => Ok(item),
            _ => unreachable!("an answer has its call's subject"),
        }
    }

    /// Gives the new version, or [`Error::Rejected`] if a condition fails. It takes effect at most
    /// once. After [`Error::TimedOut`] it may have done so, or may yet.
    pub fn put(&self, key: &str, value: &[u8], conditions: Conditions) -> Result<Version, Error> {
        block_on(self.put_async(key, value, conditions))
    }

    /// Like [`Self::put`].
    pub async fn put_async(
        &self,
        key: &str,
        value: &[u8],
        conditions: Conditions,
    ) -> Result<Version, Error> {
        let version = self.write(key, Some(value), conditions, None).await?;
        Ok(version.expect("every put is a change"))
    }

    /// Whether there was such a key. Otherwise it is like [`Self::put`].
    pub fn delete(&self, key: &str, conditions: Conditions) -> Result<bool, Error> {
        block_on(self.delete_async(key, conditions))
    }

    /// Like [`Self::delete`].
    pub async fn delete_async(&self, key: &str, conditions: Conditions) -> Result<bool, Error> {
        Ok(self.write(key, None, conditions, None).await?.is_some())
    }

    /// The keys that begin with `prefix`, in order, as they all were at one moment.
    pub fn list(&self, prefix: &str) -> Result<Vec<Item>, Error> {
        block_on(self.list_async(prefix))
    }

    /// Like [`Self::list`].
    pub async fn list_async(&self, prefix: &str) -> Result<Vec<Item>, Error> {
        Ok(self.list_with_index(prefix).await?.0)
    }

    /// The keys that begin with `prefix`, and then each change of one.
    pub fn follow(&self, prefix: &str) -> Result<KeyWatch, Error> {
        check_prefix(prefix)?;
        Ok(KeyWatch::new(self.clone(), prefix.into()))
    }

    /// Equal writes with one `idempotency_key` count as retries, whichever clients make them.
    pub(crate) async fn write(
        &self,
        key: &str,
        value: Option<&[u8]>,
        conditions: Conditions,
        idempotency_key: Option<&[u8]>,
    ) -> Result<Option<Version>, Error> {
        let (key, value) = (key.into(), value.map(Bytes::copy_from_slice));
        let mut write = KeyWrite { id: [0; 16], after: Index::ZERO, key, value, conditions };
        write.check()?;
        write.id = match idempotency_key {
            Some(given) => {
                let digest = sha256(&[&codec::encode(&(given, &write))]);
                *digest.first_chunk().expect("a digest is 32 bytes")
            }
            None => self.0.new_id(),
        };
        let _place = self.0.place(write.value.as_ref().map_or(0, Bytes::len)).await?;
        write.after = self.recent_commit().await?;
        match self.0.log(Subject::Write(write.id), Request::Write(write.into())).await? {
            Answer::Written { outcome, .. } => Ok(outcome?),
            _ => unreachable!("an answer has its call's subject"),
        }
    }

    async fn recent_commit(&self) -> Result<Index, Error> {
        match self.0.commit_within(RECENT) {
            Some(index) => Ok(index),
            None => Ok(self.0.read_in_place(Role::Processor, Read::Get(String::new())).await?.0),
        }
    }

    /// Each page is of a later moment, so the changes between them are applied afterwards.
    pub(super) async fn list_with_index(&self, prefix: &str) -> Result<(Vec<Item>, Index), Error> {
        'again: for _ in 0..MOST_TRIES {
            let (mut items, mut is_last, mut reached) = self.page(prefix, None).await?;
            let mut newest = reached;
            while !is_last {
                let more;
                (more, is_last, newest) =
                    self.page(prefix, items.last().map(|it| &*it.key)).await?;
                items.extend(more);
            }
            if reached == newest {
                return Ok((items, reached));
            }
            let mut items: BTreeMap<_, _> =
                items.into_iter().map(|it| (it.key.clone(), it)).collect();
            while reached < newest {
                let Some((changes, through)) = self.changes(prefix, reached).await? else {
                    continue 'again;
                };
                for KeyChange { key, value, version } in changes {
                    match value {
                        Some(value) => items.insert(key.clone(), Item { key, value, version }),
                        None => items.remove(&key),
                    };
                }
                reached = through;
            }
            return Ok((items.into_values().collect(), reached));
        }
        Err(Error::TimedOut(Stall::Busy(Busy::Overloaded)))
    }

    /// Also says whether it is the last, and gives the version of the latest change of any key.
    pub(crate) async fn page(
        &self,
        prefix: &str,
        after: Option<&str>,
    ) -> Result<(Vec<Item>, bool, Index), Error> {
        check_prefix(prefix).and(after.map_or(Ok(()), check_prefix))?;
        let read = Read::List { prefix: prefix.into(), after: after.map(String::from) };
        match self.0.read(Role::Processor, read).await? {
            (_, Found::Page { items, is_last, changed }) => Ok((items, is_last, changed)),
            _ => unreachable!("an answer has its call's subject"),
        }
    }

    /// See [`Found::Changes`].
    pub(crate) async fn changes(
        &self,
        prefix: &str,
        after: Index,
    ) -> Result<Option<(Vec<KeyChange>, Index)>, Error> {
        check_prefix(prefix)?;
        let read = Read::Changes { prefix: prefix.into(), after };
        match self.0.read_in_place(Role::Processor, read).await? {
            (_, Found::Changes(page)) => Ok(page),
            _ => unreachable!("an answer has its call's subject"),
        }
    }
}
