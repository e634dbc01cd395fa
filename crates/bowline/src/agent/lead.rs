//! Who leads, as far as this agent knows.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use cluster::{Caller, Purpose};
use server::Server;
use store::etcd::Tenure;
use tower_service::Service;

use super::company::Company;

/// Marks an answer that was finished after its term, as a blocking query's can be.
pub(super) const STALE: &str = "x-bowline-stale";

#[derive(Clone)]
pub(super) enum Lead {
    Here(Arc<Term>),
    /// Always so on a client, which finds the leader as it calls.
    Elsewhere(Arc<Caller>),
    /// One is being chosen, or is loading the store.
    Soon,
    /// With the cause, and a way for the node to look for a leader that the other servers know.
    Unknown(String, Option<Arc<Caller>>),
}

impl Lead {
    /// Whether both are the same term, or the same way to another's.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Here(ours), Self::Here(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => self.caller().zip(other.caller()).is_some_and(|(a, b)| Arc::ptr_eq(a, b)),
        }
    }

    pub(super) fn caller(&self) -> Option<&Arc<Caller>> {
        match self {
            Self::Elsewhere(caller) => Some(caller),
            Self::Unknown(_, caller) => caller.as_ref(),
            Self::Here(_) | Self::Soon => None,
        }
    }

    pub(super) fn term(&self) -> Option<Arc<Term>> {
        match self {
            Self::Here(term) if term.is_valid() => Some(term.clone()),
            _ => None,
        }
    }
}

/// One term of this agent's leadership.
pub(super) struct Term {
    pub server: Server,
    pub api: Router,
    pub consul: Router,
    /// `None` with an embedded store, which has no rival.
    pub tenure: Option<Tenure>,
    pub company: Company,
}

impl Term {
    /// False from the moment that another may lead, so that nothing stale is read, even just after
    /// a pause.
    pub(super) fn is_valid(&self) -> bool {
        !self.server.is_retired() && self.tenure.as_ref().is_none_or(Tenure::is_held)
    }

    pub(super) fn router(self: Arc<Self>, purpose: Purpose) -> Router {
        Router::new().fallback(move |request| self.answer(purpose, request))
    }

    pub(super) async fn answer(self: Arc<Self>, purpose: Purpose, request: Request) -> Response {
        let router = if purpose == Purpose::Consul { &self.consul } else { &self.api };
        let Ok(mut response) = router.clone().call(request).await;
        if !self.is_valid() {
            response.headers_mut().insert(STALE, 1.into());
        }
        response
    }
}
