//! How a request fails: a status, and `{"error": "..."}`.

use axum::Json;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::client::Error;
use crate::service::access::Forbidden;
use crate::service::kv::{BadKey, Rejection};
use crate::service::{MAX_MESSAGE, SessionRefusal, TailEnd};

pub(super) struct Problem(pub(super) StatusCode, pub(super) String);

impl Problem {
    pub(super) fn bad_request(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }

    pub(super) fn unavailable(why: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, why.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        // A stranger, or a client that has been revoked, keeps no connection.
        let challenge = (self.0 == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Bearer"), (header::CONNECTION, "close")]);
        (self.0, challenge, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Forbidden(Forbidden::Revoked) => StatusCode::UNAUTHORIZED,
            Error::Forbidden(_) | Error::Denied(_) => StatusCode::FORBIDDEN,
            Error::Key(BadKey::Value(_)) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Terms(_) | Error::Key(_) => StatusCode::BAD_REQUEST,
            Error::QueryFailed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Rejected(Rejection::Full) => StatusCode::INSUFFICIENT_STORAGE,
            Error::Rejected(Rejection::Forgotten) => StatusCode::GATEWAY_TIMEOUT,
            Error::Rejected(_) => StatusCode::PRECONDITION_FAILED,
            Error::Tail(TailEnd::Gone { .. } | TailEnd::Abandoned(_)) => StatusCode::GONE,
            Error::Ended(ended) if ended.why == SessionRefusal::FedByUpstream => {
                StatusCode::CONFLICT
            }
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl From<PathRejection> for Problem {
    fn from(rejection: PathRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl From<BytesRejection> for Problem {
    fn from(rejection: BytesRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Self(status, format!("the limit of a body is {MAX_MESSAGE} bytes; split it"))
            }
            status => Self(status, rejection.body_text()),
        }
    }
}
