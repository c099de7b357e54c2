//! The routes that need no token.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::problem::Problem;
use super::shared::Shared;
use crate::client::summary::{Document, Words};
use crate::service::NodeDetails;

/// Anyone may ask, so the nodes are surveyed no more often than this.
const SURVEY_EVERY: Duration = Duration::from_millis(250);

fn verdict(objection: Option<String>) -> Result<Json<Value>, Problem> {
    objection.map_or(Ok(Json(json!({ "ok": true }))), |why| Err(Problem::unavailable(why)))
}

pub(super) async fn health(State(shared): State<Arc<Shared>>) -> Result<Json<Value>, Problem> {
    verdict(shared.sample().illness())
}

pub(super) async fn ready(State(shared): State<Arc<Shared>>) -> Result<Json<Value>, Problem> {
    verdict(shared.sample().unreadiness())
}

pub(super) async fn metrics(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (kind, super::metrics::encode(shared.sample()))
}

pub(super) async fn status(State(shared): State<Arc<Shared>>) -> Result<Json<Value>, Problem> {
    // The lock stays with the survey, so that callers who hang up cannot start many at once.
    // It is taken first, so that they leave no task waiting for it either.
    let mut latest = shared.survey.clone().lock_owned().await;
    let surveyed = tokio::spawn(async move {
        if let Some((_, document)) = latest.as_ref().filter(|(at, _)| at.elapsed() < SURVEY_EVERY) {
            return Ok(Json(document.clone()));
        }
        let theirs = shared.clone();
        let document = tokio::task::spawn_blocking(move || survey(&theirs));
        let document = document.await.map_err(Problem::unavailable)??;
        *latest = Some((Instant::now(), document.clone()));
        Ok::<_, Problem>(Json(document))
    });
    surveyed.await.map_err(Problem::unavailable)?
}

fn survey(Shared { surveyor, .. }: &Shared) -> Result<Value, Problem> {
    let (mut report, min_sites) = (surveyor.status()?, surveyor.cluster().min_sites);
    report.nodes.values_mut().for_each(|status| status.stage.settings = None);
    report.details.values_mut().for_each(NodeDetails::hide_app_settings);
    Ok(json!(Document::new(&Words { report: &report, dir: "DIR", min_sites })))
}
