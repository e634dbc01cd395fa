//! Holds each request to its route's rule, for as long as it is being answered.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use acl::Rules;
use axum::body::{Body, HttpBody};
use axum::extract::{self, Query as RawQuery, RawPathParams, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use model::{PartitionName, Timestamp};

use super::rule::Target;
use super::{Api, Failure, Rule};
use crate::Server;
use crate::access::{Caller, Digest};
use crate::state::State;

/// The header by which an agent that has access control on says so to the leader.
pub const EXPECTS_RULES: &str = "x-bowline-acl";

const SECRET_HEADERS: [&str; 3] = ["x-nomad-token", "x-consul-token", "authorization"];

/// What a request that has passed its rule may see and do. With access control off, everything.
#[derive(Clone)]
pub(super) struct Pass(Option<Arc<Admission>>);

/// Marks a stream that waits on [`Pass::lapse`] by itself, in order to say why it ends.
#[derive(Clone)]
pub(super) struct EndsItself;

struct Admission {
    rule: Rule,
    target: Target,
    digest: Option<Digest>,
    caller: RwLock<Arc<Caller>>,
}

pub(super) async fn admit(
    extract::State((server, rule)): extract::State<(Server, Rule)>,
    path: RawPathParams,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let RawQuery(query) = RawQuery::try_from_uri(request.uri()).map_err(Failure::bad_request)?;
    let path = path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let (target, digest) = (Target { path, query }, secret(request.headers()).map(Digest::of));
    let caller = RwLock::new(judge(rule, &target, digest.as_ref(), &server.read())?);
    let admission = Arc::new(Admission { rule, target, digest, caller });
    request.extensions_mut().insert(Pass(Some(admission.clone())));
    let response = next.run(request).await;
    let is_stream = response.body().size_hint().exact().is_none();
    if !is_stream || response.extensions().get::<EndsItself>().is_some() {
        return Ok(response);
    }
    let lapse = async move { admission.lapse(&server).await };
    Ok(response.map(|body| Body::from_stream(body.into_data_stream().take_until(lapse))))
}

/// In place of [`admit`] on a leader that has access control off, so that one server's mistake
/// does not open every agent's API.
pub(super) async fn refuse_if_expected(request: Request) -> Result<Request, Failure> {
    if request.headers().contains_key(EXPECTS_RULES) {
        return Err(Failure::denied(
            "this agent has access control on, and the server that leads has not; set \
             acl { enabled = true } on every server",
        ));
    }
    Ok(request)
}

/// A node must not learn the tokens of those who look at its tasks.
pub(super) fn forget_secret(headers: &mut HeaderMap) {
    SECRET_HEADERS.into_iter().for_each(|name| drop(headers.remove(name)));
}

/// From whichever header has one. Never from the URL, which proxies log.
pub(super) fn secret(headers: &HeaderMap) -> Option<&[u8]> {
    let [nomads, consuls, general] = SECRET_HEADERS.map(|name| Some(headers.get(name)?.as_bytes()));
    let bearer = general.and_then(|value| {
        let (scheme, secret) = value.split_at_checked("Bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"Bearer ").then_some(secret)
    });
    let all = [nomads, consuls, bearer];
    all.into_iter().flatten().map(<[u8]>::trim_ascii).find(|secret| !secret.is_empty())
}

fn judge(
    rule: Rule,
    target: &Target,
    digest: Option<&Digest>,
    state: &State,
) -> Result<Arc<Caller>, Failure> {
    // Even a wrong token passes, since one from an earlier cluster must not stop a bootstrap.
    if rule == Rule::Open {
        return Ok(Arc::new(Caller { token: None, limits: Some(Rules::default()) }));
    }
    let caller = state.access.identify(digest, Timestamp::now()).map_err(Failure::denied)?;
    caller.limits.iter().try_for_each(|rules| rule.check(rules, target, state))?;
    Ok(Arc::new(caller))
}

impl Admission {
    fn caller(&self) -> Arc<Caller> {
        self.caller.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn renew(&self, state: &State) -> Result<(), Failure> {
        let caller = judge(self.rule, &self.target, self.digest.as_ref(), state)?;
        *self.caller.write().unwrap_or_else(PoisonError::into_inner) = caller;
        Ok(())
    }

    /// Gives the refusal once the caller would no longer be admitted, or `None` if the term ends.
    async fn lapse(&self, server: &Server) -> Option<Failure> {
        loop {
            let seen = server.read().changed.access;
            if let Err(refusal) = self.renew(&server.read()) {
                return Some(refusal);
            }
            let expires = self.caller().token.as_ref().and_then(|token| token.expires);
            let left = expires.map_or(Duration::MAX, |end| {
                end.duration_since(Timestamp::now()).try_into().unwrap_or_default()
            });
            let change = server.wait_until(|state| state.changed.access > seen);
            if tokio::time::timeout(left, change).await == Ok(false) {
                return None;
            }
        }
    }
}

impl Pass {
    pub(super) fn of(parts: &Parts, api: &Api) -> Result<Self, Failure> {
        match parts.extensions.get::<Self>() {
            Some(pass) => Ok(pass.clone()),
            None if api.identity.access.is_none() => Ok(Self(None)),
            None => Err(Failure::denied("this route has no rule")),
        }
    }

    /// Judges the caller again, after a wait.
    pub(super) fn renew(&self, state: &State) -> Result<(), Failure> {
        self.0.iter().try_for_each(|admission| admission.renew(state))
    }

    /// Returns once a stream must end, with the reason.
    pub(super) async fn lapse(&self, server: &Server) -> String {
        let refusal = match &self.0 {
            Some(admission) => admission.lapse(server).await,
            None => {
                server.ended().await;
                None
            }
        };
        refusal.map_or_else(|| "the leader has stepped down".to_owned(), |Failure(_, why)| why)
    }

    pub(super) fn may(&self, test: impl FnOnce(&Rules) -> bool) -> bool {
        self.0.as_ref().is_none_or(|admission| admission.caller().may(test))
    }

    /// For what a route's rule cannot know, because it is in the request's body.
    pub(super) fn require(
        &self,
        check: impl FnOnce(&Rules) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let caller = self.0.as_ref().map(|admission| admission.caller());
        caller.as_ref().and_then(|caller| caller.limits.as_ref()).map_or(Ok(()), check)
    }

    /// Whether this route's answer may hold what belongs to the jobs of `namespace`.
    pub(super) fn sees(&self, namespace: &PartitionName) -> bool {
        self.0.as_ref().is_none_or(|admission| {
            admission
                .caller()
                .may(|rules| rules.namespace(namespace.as_str(), admission.rule.to_see()))
        })
    }

    /// For the routes of access control itself.
    pub(super) fn caller(&self) -> Result<Arc<Caller>, Failure> {
        self.0.as_ref().map(|admission| admission.caller()).ok_or_else(disabled)
    }
}

pub(super) fn disabled() -> Failure {
    Failure::bad_request("ACL support disabled; set acl { enabled = true } on the servers")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_in_each_header_until_it_is_forgotten() {
        for (name, value) in
            [("X-Nomad-Token", "s"), ("X-Consul-Token", "s"), ("Authorization", "Bearer s")]
        {
            let mut headers =
                HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(secret(&headers), Some(&b"s"[..]));
            forget_secret(&mut headers);
            assert!(headers.is_empty());
        }
    }
}
