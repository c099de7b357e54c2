//! The page and its JSON API. The page names a state by a [`Trace`], so a link needs nothing that
//! the server remembers.

use std::fmt::Display;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::search::Searches;
use super::{Story, page, walk};
use crate::models::{self, Properties, Property, Trace};
use crate::net::http::{Limits, Listener};

/// What was named on the command line, if it is no model.
pub enum Opened {
    Story(Box<Story>),
    /// Gives the cluster as it is now, in the layout that `assets/live.js` reads.
    Cluster(Box<Look>),
}

type Look = dyn FnMut() -> Result<Value, String> + Send;

struct Explorer {
    /// The story that was named on the command line, as JSON.
    opened: Option<Bytes>,
    cluster: Option<Mutex<Box<Look>>>,
    searches: Mutex<Searches>,
}

type Shared = State<Arc<Explorer>>;
type Answer = Result<Response, (StatusCode, String)>;

/// Serves the explorer on loopback until the listener is dropped. `/#file` or `/#live` shows `opened`.
///
/// # Errors
/// If the port cannot be bound.
pub fn serve(port: u16, opened: Option<Opened>) -> io::Result<Listener> {
    let (opened, cluster) = match opened {
        Some(Opened::Story(story)) => (Some(story.to_json().into()), None),
        Some(Opened::Cluster(look)) => (None, Some(Mutex::new(look))),
        None => (None, None),
    };
    let routes = Router::new()
        .route("/", get(Html(Bytes::from(page::assemble("null")))))
        .route("/api/models", get(list))
        .route("/api/file", get(file))
        .route("/api/live", get(live))
        .route("/api/story", post(story))
        .route("/api/offers", post(offers))
        .route("/api/check", post(check))
        .route("/api/route", post(route))
        .route("/api/searches/{id}", get(progress).delete(stop))
        .layer(middleware::from_fn(only_loopback_names))
        .with_state(Arc::new(Explorer { opened, cluster, searches: Mutex::default() }));
    Listener::start((Ipv4Addr::LOCALHOST, port).into(), routes, Limits::default())
}

/// A foreign site can point its own name at loopback, and its pages could then read a recorded run.
/// Any port will do, since a tunnel changes it.
async fn only_loopback_names(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST);
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let name = host.map(|host| host.host().to_ascii_lowercase());
    if !matches!(name.as_deref(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        let why = "the explorer answers only to the names localhost and 127.0.0.1; use one of them";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ];
    (headers, next.run(request).await).into_response()
}

impl Explorer {
    fn searches(&self) -> MutexGuard<'_, Searches> {
        self.searches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refuse(why: impl Display) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, why.to_string())
}

/// Replaying takes time, and the listener has one thread.
async fn aside(work: impl FnOnce() -> Answer + Send + 'static) -> Answer {
    let failed = |why| (StatusCode::INTERNAL_SERVER_ERROR, format!("the explorer failed: {why}"));
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

async fn list(State(explorer): Shared) -> Response {
    let searches = explorer.searches();
    let listed = models::all().into_iter().map(|model| {
        let check = searches.latest_check(model.about()).map(|search| search.progress());
        json!({"about": model.about(), "guide": model.guide(), "check": check})
    });
    Json(listed.collect::<Vec<_>>()).into_response()
}

async fn file(State(explorer): Shared) -> Answer {
    let none = || refuse("no trace is open; run `diarchy explore TRACE`, then reload this page");
    let json = explorer.opened.clone().ok_or_else(none)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

async fn live(State(explorer): Shared) -> Answer {
    aside(move || {
        let none =
            || refuse("no cluster is open; run `diarchy explore DIR`, then reload this page");
        let look = explorer.cluster.as_ref().ok_or_else(none)?;
        let overview = look.lock().unwrap_or_else(PoisonError::into_inner)();
        Ok(Json(overview.map_err(|why| (StatusCode::BAD_GATEWAY, why))?).into_response())
    })
    .await
}

async fn story(State(explorer): Shared, Json(trace): Json<Trace>) -> Answer {
    aside(move || {
        let model = models::find(&trace.model, &trace.bounds).map_err(refuse)?;
        let (story, _) = walk::walk(&*model, &trace.actions).map_err(refuse)?;
        let check = explorer.searches().verdict(model.about());
        Ok(Json(Story { check, ..story }).into_response())
    })
    .await
}

async fn offers(Json(trace): Json<Trace>) -> Answer {
    aside(move || {
        let model = models::find(&trace.model, &trace.bounds).map_err(refuse)?;
        let end = walk::end_of(&*model, &trace).map_err(refuse)?;
        Ok(Json(walk::offers(&*end)).into_response())
    })
    .await
}

async fn check(State(explorer): Shared, Json(trace): Json<Trace>) -> Answer {
    let model = models::find(&trace.model, &trace.bounds).map_err(refuse)?;
    Ok(Json(explorer.searches().check(model)).into_response())
}

#[derive(Deserialize)]
struct Quest {
    from: Trace,
    /// The names of properties.
    sought: Vec<String>,
}

async fn route(State(explorer): Shared, Json(quest): Json<Quest>) -> Answer {
    aside(move || {
        let unknown = |name| refuse(format_args!("there is no property {name:?}"));
        let sought = quest.sought.iter().map(|it| Property::named(it).ok_or_else(|| unknown(it)));
        let sought: Properties = sought.collect::<Result<_, _>>()?;
        let model = models::find(&quest.from.model, &quest.from.bounds).map_err(refuse)?;
        let from = walk::end_of(&*model, &quest.from).map_err(refuse)?;
        Ok(Json(explorer.searches().route(model.about(), from, sought)).into_response())
    })
    .await
}

async fn progress(State(explorer): Shared, Path(id): Path<u64>) -> Answer {
    let forgotten = || refuse("the explorer was restarted during the search; start it again");
    Ok(Json(explorer.searches().get(id).ok_or_else(forgotten)?.progress()).into_response())
}

async fn stop(State(explorer): Shared, Path(id): Path<u64>) -> Answer {
    if let Some(search) = explorer.searches().get(id) {
        search.stop();
    }
    progress(State(explorer), Path(id)).await
}
