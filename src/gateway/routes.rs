//! Which path does what, and who may ask.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use subtle::{Choice, ConstantTimeEq};

use super::problem::Problem;
use super::shared::{MOST_WAITING, Shared};
use super::{Sample, leases, messages, probes};
use crate::config::Cluster;
use crate::net::http::{Limits, Listener};
use crate::service::MAX_MESSAGE;
use crate::wire::Keys;

/// Serves until it is dropped.
pub struct Gateway {
    _listener: Listener,
    shared: Arc<Shared>,
}

impl Gateway {
    /// With no `tokens`, it refuses every route that needs one.
    pub fn start(
        address: SocketAddr,
        cluster: &Cluster,
        tokens: Option<Keys>,
        first: Sample,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared::new(cluster, tokens, first).map_err(io::Error::other)?);
        let limits = Limits { connections: MOST_WAITING + 64, ..Limits::default() };
        Ok(Self { _listener: Listener::start(address, router(&shared), limits)?, shared })
    }

    /// It never waits: if a request is just then taking the last sample, this one is dropped.
    pub fn offer(&self, sample: Sample) {
        if let Ok(mut latest) = self.shared.sample.try_lock() {
            *latest = Arc::new(sample);
        }
    }
}

fn router(shared: &Arc<Shared>) -> Router {
    let paths = "the paths are /health, /ready, /status, /metrics, /submit, /tail and /leases";
    Router::new()
        .route("/submit", post(messages::submit))
        .route("/tail", get(messages::tail))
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
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let Some(tokens) = &shared.tokens else {
        let why = "this node has no http.token in its cluster folder; add one, and restart it";
        return Err(Problem(StatusCode::FORBIDDEN, why.into()));
    };
    let is_known = |given: [u8; 32]| {
        tokens.iter().fold(Choice::from(0), |found, token| found | token.0[..].ct_eq(&given)).into()
    };
    if !bearer(request.headers()).is_some_and(is_known) {
        let why = "send the header `Authorization: Bearer TOKEN`, with the token in http.token";
        return Err(Problem(StatusCode::UNAUTHORIZED, why.into()));
    }
    Ok(next.run(request).await)
}

fn bearer(headers: &HeaderMap) -> Option<[u8; 32]> {
    let (scheme, text) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let mut token = [0; 32];
    hex::decode_to_slice(text.trim(), &mut token).ok()?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}
