//! Errors, which are plain text as in Nomad.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::decide::{Refusal, partitions};

pub(super) struct Failure(pub StatusCode, pub String);

impl Failure {
    pub(super) fn bad_request(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, message.to_string())
    }

    /// Nomad's clients know it by its first words.
    pub(super) fn denied(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::FORBIDDEN, format!("Permission denied: {why}"))
    }

    pub(super) fn not_found(message: impl ToString) -> Self {
        Self(StatusCode::NOT_FOUND, message.to_string())
    }

    pub(super) fn internal(message: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, message.to_string())
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound
            | Refusal::Unknown(_)
            | Refusal::UnknownVersion { .. }
            | Refusal::Partition(partitions::Error::Unknown(..)) => StatusCode::NOT_FOUND,
            Refusal::Invalid(_)
            | Refusal::KindChanged { .. }
            | Refusal::TooLarge(_)
            | Refusal::Family(_)
            | Refusal::Partition(_) => StatusCode::BAD_REQUEST,
            Refusal::Conflict { .. } => StatusCode::CONFLICT,
            Refusal::Retired | Refusal::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, refusal.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
