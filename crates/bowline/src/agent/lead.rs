//! Who leads, as far as this agent knows.

use std::sync::Arc;

use axum::Router;
use cluster::{Caller, Purpose};
use server::Server;
use store::etcd::Tenure;

use super::company::Company;

#[derive(Clone)]
pub(super) enum Lead {
    Here(Arc<Term>),
    /// Always so on a client, which finds the leader as it calls.
    Elsewhere(Arc<Caller>),
    /// One is being chosen, or is loading the store.
    Soon,
    /// With the cause.
    Nobody(String),
}

impl Lead {
    /// Whether both are the same term, or the same way to another's.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Here(ours), Self::Here(theirs)) => Arc::ptr_eq(ours, theirs),
            (Self::Elsewhere(ours), Self::Elsewhere(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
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

    pub(super) fn router(&self, purpose: Purpose) -> Router {
        if purpose == Purpose::Consul { self.consul.clone() } else { self.api.clone() }
    }
}
