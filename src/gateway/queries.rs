//! `POST /query`.

use std::sync::Arc;

use axum::extract::rejection::BytesRejection;
use axum::{Extension, Json};
use bytes::Bytes;
use serde_json::{Value, json};

use super::delegate::Delegate;
use super::messages::with_bytes;
use super::problem::Problem;
use crate::client::Reply;

pub(super) async fn query(
    Extension(delegate): Extension<Arc<Delegate>>,
    query: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Problem> {
    let query = query?;
    let Reply { index, bytes } = delegate.wait_for(move |it| Ok(it.client.query(&query)?)).await?;
    Ok(Json(with_bytes(json!({ "index": index }), "reply", &bytes)))
}
