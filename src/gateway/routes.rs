//! Which path does what, and who may ask.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};

use super::problem::Problem;
use super::shared::{MOST_WAITING, Shared, lock};
use super::tokens::Tokens;
use super::{Sample, keys, leases, messages, probes, queries};
use crate::client::{Access, Client};
use crate::config::Cluster;
use crate::net::http::{Limits, Listener, Tls};
use crate::service::MAX_MESSAGE;
use crate::service::access::AccessTable;
use crate::wire::Keys;

/// Serves until it is dropped.
pub struct Gateway {
    _listener: Listener,
    shared: Arc<Shared>,
}

impl Gateway {
    /// `tokens` are those of `default`. With none, only named clients are let in.
    pub fn start(
        (address, tls): (SocketAddr, Option<Tls>),
        cluster: &Cluster,
        (tokens, table): (Option<Keys>, AccessTable),
        first: Sample,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            tokens: Tokens::new(cluster, tokens, table).map_err(io::Error::other)?,
            sample: Arc::new(first).into(),
            surveyor: Client::new(Access::to(cluster.clone()).map_err(io::Error::other)?),
            survey: Arc::default(),
        });
        let limits = Limits { connections: MOST_WAITING + 64, ..Limits::default() };
        Ok(Self { _listener: Listener::start_with(address, router(&shared), limits, tls)?, shared })
    }

    /// A request holds the lock only to copy a pointer.
    pub fn set_access(&self, table: AccessTable) {
        *lock(&self.shared.tokens.table) = Arc::new(table);
    }

    /// It never waits: if a request is just then taking the last sample, this one is dropped.
    pub fn offer(&self, sample: Sample) {
        if let Ok(mut latest) = self.shared.sample.try_lock() {
            *latest = Arc::new(sample);
        }
    }
}

fn router(shared: &Arc<Shared>) -> Router {
    let paths = "the paths are /health, /ready, /status, /metrics, /submit, /tail, /query, /leases, \
                 /keys and /changes";
    Router::new()
        .route("/submit", post(messages::submit))
        .route("/tail", get(messages::tail))
        .route("/query", post(queries::query))
        .route("/keys", get(keys::list))
        .route("/keys/{*key}", get(keys::get).put(keys::put).delete(keys::delete))
        .route("/changes", get(keys::changes))
        .route("/leases", get(leases::list))
        .route("/leases/{name}", post(leases::renew).delete(leases::release))
        // It guards the routes above, and none below.
        .route_layer(middleware::from_fn_with_state(shared.clone(), require_token))
        .route("/health", get(probes::health))
        .route("/ready", get(probes::ready))
        .route("/status", get(probes::status))
        .route("/metrics", get(probes::metrics))
        .fallback(move || async move { Problem(StatusCode::NOT_FOUND, paths.into()) })
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(MAX_MESSAGE))
        .with_state(shared.clone())
}

async fn wrong_method(method: Method) -> Problem {
    let why = format!("this path does not take {method}; the Allow header lists what it takes");
    Problem(StatusCode::METHOD_NOT_ALLOWED, why)
}

async fn require_token(
    State(shared): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let delegate = shared.tokens.delegate(request.headers())?;
    request.extensions_mut().insert(delegate);
    Ok(next.run(request).await)
}
