//! `/keys` and `/changes`.

use std::sync::Arc;

use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use bytes::Bytes;
use futures_lite::future::block_on;
use serde::Deserialize;
use serde_json::{Value, json};

use super::delegate::Delegate;
use super::messages::{idempotency_key, with_bytes};
use super::problem::Problem;
use crate::client::Error;
use crate::protocol::Index;
use crate::service::kv::{Conditions, Fence, Item, KeyChange, Version};

type Answer = Result<Json<Value>, Problem>;

fn item(Item { key, value, version }: Item) -> Value {
    with_bytes(json!({ "key": key, "version": version }), "value", &value)
}

fn change(KeyChange { key, value, version }: KeyChange) -> Value {
    match value {
        Some(value) => item(Item { key, value, version }),
        None => json!({ "key": key, "version": version, "value": null, "deleted": true }),
    }
}

pub(super) async fn get(
    Extension(delegate): Extension<Arc<Delegate>>,
    key: Result<Path<String>, PathRejection>,
) -> Answer {
    let Path(key) = key?;
    let found = delegate.wait_for(move |delegate| Ok(delegate.client.keys()?.get(&key)?)).await?;
    found.map(item).map(Json).ok_or(Problem(StatusCode::NOT_FOUND, "there is no such key".into()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Only {
    lease: Option<String>,
    token: Option<Index>,
    if_version: Option<Version>,
}

pub(super) async fn put(
    Extension(delegate): Extension<Arc<Delegate>>,
    key: Result<Path<String>, PathRejection>,
    only: Result<Query<Only>, QueryRejection>,
    headers: HeaderMap,
    value: Result<Bytes, BytesRejection>,
) -> Answer {
    let version = write(delegate, key?.0, Some(value?), only?.0, &headers).await?;
    Ok(Json(json!({ "version": version })))
}

pub(super) async fn delete(
    Extension(delegate): Extension<Arc<Delegate>>,
    key: Result<Path<String>, PathRejection>,
    only: Result<Query<Only>, QueryRejection>,
    headers: HeaderMap,
) -> Answer {
    let version = write(delegate, key?.0, None, only?.0, &headers).await?;
    Ok(Json(json!({ "deleted": version.is_some() })))
}

async fn write(
    delegate: Arc<Delegate>,
    key: String,
    value: Option<Bytes>,
    Only { lease, token, if_version }: Only,
    headers: &HeaderMap,
) -> Result<Option<Version>, Problem> {
    if lease.is_some() != token.is_some() {
        return Err(Problem::bad_request("give both lease and token, or neither"));
    }
    let fence = lease.zip(token).map(|(lease, token)| Fence { lease, token });
    let (conditions, once) = (Conditions { fence, if_version }, idempotency_key(headers)?);
    let commit = move |delegate: &Delegate| {
        let keys = delegate.client.keys()?;
        block_on(keys.write(&key, value.as_deref(), conditions, once.as_deref())).map_err(in_doubt)
    };
    delegate.wait_for(commit).await
}

fn in_doubt(error: Error) -> Problem {
    let Error::TimedOut(stall) = error else { return error.into() };
    let remedy = "with an Idempotency-Key, it is safe to send again";
    let why = format!("{stall}, so the write may or may not take effect; {remedy}");
    Problem(StatusCode::GATEWAY_TIMEOUT, why)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range<T> {
    #[serde(default)]
    prefix: String,
    after: Option<T>,
}

pub(super) async fn list(
    Extension(delegate): Extension<Arc<Delegate>>,
    range: Result<Query<Range<String>>, QueryRejection>,
) -> Answer {
    let Query(Range { prefix, after }) = range?;
    let read = move |delegate: &Delegate| {
        Ok(block_on(delegate.client.keys()?.page(&prefix, after.as_deref()))?)
    };
    let (items, is_last, changed) = delegate.wait_for(read).await?;
    let next = items.last().filter(|_| !is_last).map(|item| item.key.clone());
    let keys = Vec::from_iter(items.into_iter().map(item));
    Ok(Json(json!({ "keys": keys, "next": next, "version": changed })))
}

pub(super) async fn changes(
    Extension(delegate): Extension<Arc<Delegate>>,
    range: Result<Query<Range<Version>>, QueryRejection>,
) -> Answer {
    let Query(Range { prefix, after }) = range?;
    let after = after.ok_or(Problem::bad_request("give after, with the version from /keys"))?;
    let read =
        move |delegate: &Delegate| Ok(block_on(delegate.client.keys()?.changes(&prefix, after))?);
    let Some((changes, through)) = delegate.wait_for(read).await? else {
        let why = "the changes after that version are no longer kept; read /keys again";
        return Err(Problem(StatusCode::GONE, why.into()));
    };
    Ok(Json(json!({ "changes": Vec::from_iter(changes.into_iter().map(change)), "next": through })))
}
