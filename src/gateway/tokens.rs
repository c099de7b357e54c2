//! Tells from a bearer token whom a request is from.
//!
//! A named client's token is its key. The shared tokens stand for `default`.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, header};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use super::delegate::Delegate;
use super::problem::Problem;
use super::shared::{MOST_WAITING, lock};
use crate::client::{Access, Error};
use crate::config::Cluster;
use crate::service::access::{AccessTable, Forbidden, GrantId};
use crate::wire::{Key, Keys};

/// Each has threads and sockets. For one more, the one that was used longest ago is dropped.
const MOST_DELEGATES: usize = 64;

pub(super) struct Tokens {
    shared: Option<Keys>,
    default: Arc<Delegate>,
    /// The one that was used last is last.
    named: Mutex<Vec<(Key, GrantId, Arc<Delegate>)>>,
    pub(super) table: Mutex<Arc<AccessTable>>,
    places: Arc<Semaphore>,
}

fn is_same(one: &Key, other: &Key) -> bool {
    one.0[..].ct_eq(&other.0).into()
}

fn bearer(headers: &HeaderMap) -> Option<Key> {
    let (scheme, text) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let mut token = [0; 32];
    hex::decode_to_slice(text.trim(), &mut token).ok()?;
    scheme.eq_ignore_ascii_case("bearer").then_some(Key::from_bytes(token))
}

fn unknown() -> Problem {
    let why = "send the header `Authorization: Bearer TOKEN`, with the token in http.token";
    Problem(StatusCode::UNAUTHORIZED, why.into())
}

impl Tokens {
    pub(super) fn new(
        cluster: &Cluster,
        shared: Option<Keys>,
        table: AccessTable,
    ) -> Result<Self, Error> {
        let places = Arc::new(Semaphore::new(MOST_WAITING));
        let default = Delegate::new(Access::to(cluster.clone())?, false, places.clone());
        Ok(Self { shared, default, named: Mutex::default(), table: Arc::new(table).into(), places })
    }

    /// The table only spares a stranger or a revoked client the wait. The nodes decide.
    pub(super) fn delegate(&self, headers: &HeaderMap) -> Result<Arc<Delegate>, Problem> {
        let table = lock(&self.table).clone();
        match (bearer(headers), &self.shared) {
            (Some(key), _) if key.is_named() => self.named_delegate(&table, key),
            (Some(token), Some(shared)) if shared.iter().any(|it| is_same(it, &token)) => {
                table.rights(None).ok_or(Error::from(Forbidden::Revoked))?;
                Ok(self.default.clone())
            }
            (_, None) if !table.is_in_use() => {
                let why =
                    "this node has no http.token in its cluster folder; add one, and restart it";
                Err(Problem(StatusCode::FORBIDDEN, why.into()))
            }
            _ => Err(unknown()),
        }
    }

    fn named_delegate(&self, table: &AccessTable, key: Key) -> Result<Arc<Delegate>, Problem> {
        let mut named = lock(&self.named);
        named.retain(|&(_, grant, _)| table.rights(Some(grant)).is_some());
        let found = named.iter().position(|(it, ..)| is_same(it, &key)).map(|it| named.remove(it));
        let (grant, delegate) = match found {
            Some((_, grant, delegate)) => (grant, delegate),
            None => {
                let (public, cluster) = (key.public().0, self.default.client.cluster());
                let grant = table.grant_of(&public).ok_or_else(|| {
                    let is_revoked = table.known_keys().any(|it| it == public);
                    if is_revoked { Error::from(Forbidden::Revoked).into() } else { unknown() }
                })?;
                let access = Access::with(cluster.clone(), cluster.options_under(key.clone()));
                let is_limited = table.rights(Some(grant)).is_some_and(|it| !it.topics.is_empty());
                (grant, Delegate::new(access, is_limited, self.places.clone()))
            }
        };
        if named.len() == MOST_DELEGATES {
            named.remove(0);
        }
        named.push((key, grant, delegate.clone()));
        Ok(delegate)
    }
}
