//! `POST /submit` and `GET /tail`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Query;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::delegate::Delegate;
use super::problem::Problem;
use crate::client::{Error, Reading, Reply};
use crate::json::{OutputRecord, text_or_hex};
use crate::service::{KEY_LIFETIME, KeyedOutcome, Position, SessionRefusal, Topics};

const LONGEST_KEY: usize = 256;
const LONGEST_WAIT_MS: u64 = 30_000;
const MOST_OUTPUTS: usize = 10_000;
/// A page ends with the output that takes it past this.
const PAGE_BYTES: usize = 1 << 20;

pub(super) fn with_bytes(mut object: Value, field: &str, bytes: &[u8]) -> Value {
    let (text, hex) = text_or_hex(bytes);
    object[field] = json!(text);
    if let Some(hex) = hex {
        object["hex"] = hex.into();
    }
    object
}

/// The header's specification writes a key as a quoted string, in which `\` escapes `"` and itself.
/// Anything else is a bare key.
fn unquoted(value: &[u8]) -> Vec<u8> {
    let parse = || {
        let mut rest = value.strip_prefix(b"\"")?.strip_suffix(b"\"")?.iter().copied();
        let mut key = Vec::new();
        while let Some(byte) = rest.next() {
            key.push(match byte {
                b'\\' => rest.next().filter(|next| b"\"\\".contains(next))?,
                b'"' => return None,
                _ => byte,
            });
        }
        Some(key)
    };
    parse().unwrap_or_else(|| value.into())
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Result<Option<Vec<u8>>, Problem> {
    let key =
        headers.get_all("idempotency-key").iter().map(|it| unquoted(it.as_bytes())).at_most_one();
    let key = key.map_err(|_| Problem::bad_request("send one Idempotency-Key, not several"))?;
    if key.as_ref().is_some_and(|key| key.is_empty() || key.len() > LONGEST_KEY) {
        return Err(Problem::bad_request(format!(
            "an Idempotency-Key is 1 to {LONGEST_KEY} bytes"
        )));
    }
    Ok(key)
}

pub(super) async fn submit(
    Extension(delegate): Extension<Arc<Delegate>>,
    headers: HeaderMap,
    message: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Problem> {
    let key = idempotency_key(&headers)?;
    let message = message?;
    let commit = move |delegate: &Delegate| match key {
        Some(key) => submit_once(delegate, &key, &message),
        None => submit_in_session(delegate, &message),
    };
    let Reply { index, bytes } = delegate.wait_for(commit).await?;
    Ok(Json(with_bytes(json!({ "index": index }), "reply", &bytes)))
}

fn in_doubt(error: Error, remedy: &str) -> Problem {
    if matches!(error, Error::Forbidden(_)) {
        return error.into();
    }
    let why = format!("{error}, so the message may or may not commit; {remedy}");
    Problem(StatusCode::GATEWAY_TIMEOUT, why)
}

fn submit_once(delegate: &Delegate, key: &[u8], message: &[u8]) -> Result<Reply, Problem> {
    let outcome = delegate.caller()?.submit_once(key, message);
    let remedy = "send it again with the same Idempotency-Key, to any node";
    let (status, why) = match outcome.map_err(|error| in_doubt(error, remedy))? {
        KeyedOutcome::Committed { index, reply } => return Ok(Reply { index, bytes: reply }),
        KeyedOutcome::OtherMessage => (
            StatusCode::UNPROCESSABLE_ENTITY,
            "this Idempotency-Key was used for another message; give each its own".into(),
        ),
        KeyedOutcome::Full => (
            StatusCode::TOO_MANY_REQUESTS,
            format!(
                "the cluster has no room for a new Idempotency-Key; try again, as each expires \
                 after {} s",
                KEY_LIFETIME.as_secs()
            ),
        ),
        KeyedOutcome::FedByUpstream => {
            (StatusCode::CONFLICT, SessionRefusal::FedByUpstream.to_string())
        }
    };
    Err(Problem(status, why))
}

fn submit_in_session(delegate: &Delegate, message: &[u8]) -> Result<Reply, Problem> {
    let session = delegate.session()?;
    let renew_if_ended = |error: &Error| {
        if matches!(error, Error::Ended(_) | Error::Forbidden(_)) {
            delegate.forget_session(&session);
        }
    };
    let mut ticket = session.submit(message).inspect_err(renew_if_ended)?;
    let remedy = "with an Idempotency-Key, it would be safe to send again";
    ticket.wait().inspect_err(renew_if_ended).map_err(|error| in_doubt(error, remedy))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TailQuery {
    after: Option<String>,
    /// Prefixes, with commas between them.
    topic: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    wait_ms: u64,
}

#[derive(Serialize)]
struct TailPage<'a> {
    outputs: Vec<OutputRecord<'a>>,
    next: Option<String>,
}

pub(super) async fn tail(
    Extension(delegate): Extension<Arc<Delegate>>,
    query: Result<Query<TailQuery>, QueryRejection>,
) -> Result<Response, Problem> {
    let Query(TailQuery { after, topic, limit, wait_ms }) = query?;
    let after = after.map(|text| text.parse()).transpose().map_err(Problem::bad_request)?;
    let topics = topic.map(|text| Topics::new(text.split(','))).transpose();
    let topics = topics.map_err(|why| Problem::bad_request(why.to_string()))?;
    let limit = limit.unwrap_or(1000);
    if !(1..=MOST_OUTPUTS).contains(&limit) || wait_ms > LONGEST_WAIT_MS {
        let why = format!("limit is 1 to {MOST_OUTPUTS}, and wait_ms at most {LONGEST_WAIT_MS}");
        return Err(Problem::bad_request(why));
    }
    let wait = Duration::from_millis(wait_ms);
    delegate.wait_for(move |delegate| Ok(read_page(delegate, after, topics, limit, wait)?)).await
}

fn read_page(
    delegate: &Delegate,
    after: Option<Position>,
    topics: Option<Topics>,
    limit: usize,
    wait: Duration,
) -> Result<Response, Error> {
    let follow = !wait.is_zero();
    let mut tail = delegate.client.tail(Reading { after, follow, node: None })?;
    let is_filtered = topics.is_some() || delegate.has_topic_limit;
    if let Some(topics) = topics {
        tail = tail.with_topics(topics);
    }
    if follow {
        tail = tail.ending_after(wait);
    }
    let (mut outputs, mut size, mut reached) = (Vec::new(), 0, after);
    while outputs.len() < limit
        && size < PAGE_BYTES
        && (!follow || outputs.is_empty() || tail.is_ready())
        && let Some(output) = tail.next().transpose()?
    {
        (size, reached) = (size + output.bytes.len(), Some(output.position));
        outputs.push(output);
    }
    // With no output to name, it is as far as the node has passed over other topics.
    let reached = if is_filtered && outputs.is_empty() { tail.position() } else { reached };
    let outputs = outputs.iter().map(OutputRecord::from).collect();
    Ok(Json(TailPage { outputs, next: reached.map(|it| it.to_string()) }).into_response())
}
