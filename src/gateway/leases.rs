//! `/leases`: contend for one, release it, and list them all.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::{Extension, Json};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::delegate::Delegate;
use super::problem::Problem;
use crate::client::Renewed;
use crate::service::leases::{CLAIM_WINDOW, ContenderStatus, LeaseStatus, Standing, Terms};

/// The pause between renewals, so that one who waits misses no more than this of a vacancy.
const LONGEST_PAUSE: Duration = CLAIM_WINDOW;
const PAUSE_WHILE_VACANT: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Renewal {
    id: String,
    instance: Option<String>,
    ttl_ms: Option<u64>,
    #[serde(default)]
    priority: i64,
    #[serde(default)]
    progress: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Release {
    instance: String,
    #[serde(default)]
    failed: bool,
}

fn parse_instance(text: &str) -> Result<u128, Problem> {
    let instance = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32);
    instance.ok_or_else(|| Problem::bad_request("instance must be as the last answer gave it"))
}

pub(super) async fn renew(
    Extension(delegate): Extension<Arc<Delegate>>,
    name: Result<Path<String>, PathRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Problem> {
    // Whatever its content type, since `curl -d` calls everything a form.
    let Renewal { id, instance, ttl_ms, priority, progress } = serde_json::from_slice(&body?)
        .map_err(|error| {
            Problem::bad_request(format!(r#"send JSON like {{"id": "a"}}: {error}"#))
        })?;
    let instance = instance.as_deref().map(parse_instance).transpose()?;
    let usual = Terms::new(name?.0, id);
    let ttl = ttl_ms.map_or(usual.ttl, Duration::from_millis);
    let terms = Terms { ttl, priority, ..usual };
    let renew =
        move |delegate: &Delegate| Ok(delegate.caller()?.renew(&terms, instance, progress)?);
    let Renewed { instance, standing, valid_for } = delegate.wait_for(renew).await?;

    let pause = (ttl / 10).min(LONGEST_PAUSE);
    let (state, token, pause) = match standing {
        Standing::Holding(token) => ("holding", Some(token), pause),
        Standing::Waiting => ("waiting", None, pause),
        Standing::Vacant | Standing::Absent => ("waiting", None, pause.min(PAUSE_WHILE_VACANT)),
        Standing::NoRoom => {
            let why = "there is no room for another lease, or for another contender for this one";
            return Err(Problem(StatusCode::TOO_MANY_REQUESTS, why.into()));
        }
        Standing::OtherTerms => {
            let why = "an instance keeps its id and ttl_ms; release it to change them";
            return Err(Problem(StatusCode::CONFLICT, why.into()));
        }
    };
    Ok(Json(json!({
        "state": state,
        "instance": format!("{instance:032x}"),
        "token": token,
        "valid_for_ms": token.map_or(0, |_| valid_for.as_millis() as u64),
        "renew_in_ms": pause.as_millis() as u64,
    })))
}

pub(super) async fn release(
    Extension(delegate): Extension<Arc<Delegate>>,
    name: Result<Path<String>, PathRejection>,
    query: Result<Query<Release>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let (Path(name), Query(Release { instance, failed })) = (name?, query?);
    let instance = parse_instance(&instance)?;
    delegate
        .wait_for(move |delegate| Ok(delegate.caller()?.release(&name, instance, failed)?))
        .await?;
    Ok(Json(json!({ "state": "released" })))
}

pub(super) async fn list(
    Extension(delegate): Extension<Arc<Delegate>>,
) -> Result<Json<Value>, Problem> {
    let leases =
        delegate.wait_for(|delegate| Ok(delegate.client.leases(None)?.next_list()?)).await?;
    Ok(Json(json!({ "leases": leases.iter().map(describe).collect::<Vec<_>>() })))
}

fn describe(LeaseStatus { name, holder, waiting }: &LeaseStatus) -> Value {
    let contender = |ContenderStatus { id, ttl, progress, faults, priority }: &ContenderStatus| {
        let ttl = ttl.as_millis() as u64;
        json!({ "id": id, "ttl_ms": ttl, "progress": progress, "faults": faults, "priority": priority })
    };
    json!({
        "name": name,
        "token": holder.as_ref().map(|(token, _)| token),
        "holder": holder.as_ref().map(|(_, holder)| contender(holder)),
        "waiting": waiting.iter().map(contender).collect::<Vec<_>>(),
    })
}
