//! `/v1/acl/token` and `/v1/acl/bootstrap`. No error or log line here holds a secret.

use std::io::ErrorKind;
use std::time::Duration;

use api::view::{AclToken, BootstrapRequest};
use axum::body::Bytes;
use axum::extract::{Path, State as Shared};
use axum::http::HeaderMap;
use axum::response::Response;
use model::{Index, Stamps, Timestamp, TokenId, format_duration};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Rule::{Filtered, Management, Open};
use super::query::Query;
use super::{Api, Failure, Table, gate, page, policies, rule};
use crate::access::{ANONYMOUS, AccessControl, AccessKey, Digest, Standing, Token};
use crate::decide::{Refusal, access};
use crate::record::Unit;
use crate::state::State;

const MAX_NAME_BYTES: usize = 256;
const MAX_POLICIES: usize = 100;

pub(super) fn routes() -> Table {
    Table::default()
        .put("/v1/acl/bootstrap", Open, bootstrap)
        .get("/v1/acl/tokens", Management, list)
        .put("/v1/acl/token", Management, create)
        .get("/v1/acl/token/self", Filtered, read_own)
        .get("/v1/acl/token/{id}", Filtered, read)
        .put("/v1/acl/token/{id}", Management, update)
        .delete("/v1/acl/token/{id}", Management, delete)
}

fn settings(api: &Api) -> Result<&AccessControl, Failure> {
    api.identity.access.as_ref().ok_or_else(gate::disabled)
}

fn show(token: &Token, secret: &str) -> AclToken {
    let (kind, policies) = match &token.standing {
        Standing::Management => ("management", Vec::new()),
        Standing::Client(names) => ("client", names.clone()),
    };
    AclToken {
        accessor_id: token.id.to_string(),
        secret_id: secret.to_owned(),
        name: token.name.clone(),
        kind: kind.to_owned(),
        policies,
        roles: None,
        global: token.is_global,
        create_time: token.stamps.create_time,
        expiration_time: token.expires,
        expiration_ttl: token.lifetime.map(format_duration).unwrap_or_default().into(),
        create_index: token.stamps.create_index,
        modify_index: token.stamps.modify_index,
    }
}

async fn list(query: Query) -> Result<Response, Failure> {
    query.pass.caller()?;
    let only_global = query.flag("global")?;
    let view = |state: &State, page: &mut page::Page| {
        let found = state.access.tokens.values().filter(|token| token.is_global || !only_global);
        page.of(found, |token| Some(show(token, "")))
    };
    page::list(&query, |state| state.changed.access, view).await
}

async fn read_own(headers: HeaderMap, query: Query) -> Result<Response, Failure> {
    let secret = String::from_utf8_lossy(gate::secret(&headers).unwrap_or_default());
    let anonymous = || AclToken {
        accessor_id: ANONYMOUS.into(),
        name: "Anonymous Token".into(),
        kind: "client".into(),
        policies: vec![ANONYMOUS.into()],
        expiration_ttl: "".into(),
        ..AclToken::default()
    };
    let view = |_: &State| {
        Ok(query.pass.caller()?.token.as_ref().map_or_else(anonymous, |own| show(own, &secret)))
    };
    query.block(|state| state.changed.access, view).await
}

async fn read(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let id = id.parse().ok();
    let view = |state: &State| {
        let caller = query.pass.caller()?;
        let is_own = caller.token.as_ref().is_some_and(|own| Some(own.id) == id);
        rule::need(caller.may(|_| is_own), "a management token, or that token itself")?;
        let found = id.and_then(|id| state.access.tokens.get(&id));
        Ok(show(found.ok_or_else(access::no_token)?, ""))
    };
    query.block(|state| state.changed.access, view).await
}

async fn bootstrap(
    Shared(api): Shared<Api>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let reset = read_reset_file(&settings(&api)?.reset_file).await?;
    let BootstrapRequest { bootstrap_secret: given } =
        if body.is_empty() { BootstrapRequest::default() } else { decode(&body)? };
    let secret = match given.trim() {
        "" => new_secret(),
        given if given.parse::<TokenId>().is_ok() => given.to_owned(),
        _ => return Err(Failure::bad_request("the bootstrap secret must be a UUID")),
    };
    let asked = AclToken {
        name: "Bootstrap Token".into(),
        kind: "management".into(),
        global: true,
        ..AclToken::default()
    };
    let token = accept(asked, TokenId::random(), &secret)?;
    let decide = move |state: &State, token| access::bootstrap(state, token, reset);
    store(&api, &query, token, &secret, "bootstrapped with", decide).await
}

async fn read_reset_file(path: &std::path::Path) -> Result<Option<Index>, Failure> {
    let fault = |why: String| Failure::internal(format!("cannot use {}: {why}", path.display()));
    match tokio::fs::read_to_string(path).await {
        Ok(text) => text
            .trim()
            .parse()
            .map(Some)
            .map_err(|_| fault("it must hold only the reset index".into())),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(fault(cause.to_string())),
    }
}

async fn create(Shared(api): Shared<Api>, query: Query, body: Bytes) -> Result<Response, Failure> {
    let lifetimes = &settings(&api)?.token_lifetimes;
    let (asked, secret) = (decode::<AclToken>(&body)?, new_secret());
    if !asked.accessor_id.is_empty() || !asked.secret_id.is_empty() {
        return Err(Failure::bad_request(
            "the server chooses a new token's `AccessorID` and `SecretID`",
        ));
    }
    let (mut token, now) = (accept(asked, TokenId::random(), &secret)?, Timestamp::now());
    let life = match (token.lifetime, token.expires) {
        (Some(_), Some(_)) => {
            return Err(Failure::bad_request("give `ExpirationTTL` or `ExpirationTime`, not both"));
        }
        (life, end) => {
            life.or(end.map(|end| end.duration_since(now).try_into().unwrap_or_default()))
        }
    };
    if let Some(life) = life {
        let end = now.checked_add(life).ok().filter(|_| lifetimes.contains(&life));
        token.expires = Some(end.ok_or_else(|| {
            let [least, most] = [*lifetimes.start(), *lifetimes.end()].map(format_duration);
            Failure::bad_request(format!(
                "a token's lifetime must be from {least} to {most}; the servers' \
                 acl.token_min_expiration_ttl and acl.token_max_expiration_ttl set those"
            ))
        })?);
    }
    store(&api, &query, token, &secret, "created", access::create_token).await
}

async fn update(
    Shared(api): Shared<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    settings(&api)?;
    let asked: AclToken = decode(&body)?;
    if !asked.accessor_id.is_empty() && asked.accessor_id != id {
        return Err(Failure::bad_request("`AccessorID` does not match the path"));
    }
    let secret = asked.secret_id.clone();
    let token = accept(asked, id.parse().map_err(|_| access::no_token())?, &secret)?;
    let decide = move |state: &State, token: Token| match state.access.tokens.get(&token.id) {
        Some(old) if !secret.is_empty() && old.digest != token.digest => {
            Err(Refusal::Invalid("a token's secret cannot be changed; create another".into()))
        }
        _ => access::update_token(state, token),
    };
    store(&api, &query, token, "", "updated", decide).await
}

async fn delete(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    query.pass.caller()?;
    let id = id.parse().map_err(|_| access::no_token())?;
    let key = AccessKey::Token(id);
    let ((), index) = query.write(|state, _| Ok((vec![access::delete(state, key)?], ()))).await?;
    tracing::info!("deleted the ACL token with accessor {id}");
    Ok(query.answer(index, Ok(())))
}

async fn store(
    api: &Api,
    query: &Query,
    token: Token,
    secret: &str,
    deed: &str,
    decide: impl FnOnce(&State, Token) -> Result<Unit, Refusal> + Send + 'static,
) -> Result<Response, Failure> {
    let id = token.id;
    let ((), index) = query.write(|state, _| Ok((vec![decide(state, token)?], ()))).await?;
    tracing::info!("{deed} the ACL token with accessor {id}");
    let stored = api.server.read().access.tokens.get(&id).map(|token| show(token, secret));
    Ok(query.answer(index, Ok(stored.ok_or_else(access::no_token)?)))
}

/// 122 bits from the kernel, in the form that Nomad's clients expect.
fn new_secret() -> String {
    TokenId::random().to_string()
}

/// Unlike other requests, these have a `SecretID` that means something.
fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    let unreadable =
        |cause| Failure::bad_request(format!("the request's JSON cannot be read: {cause}"));
    api::job::strictly(serde_json::from_slice(body).map_err(unreadable)?)
        .map_err(Failure::bad_request)
}

fn accept(asked: AclToken, id: TokenId, secret: &str) -> Result<Token, Failure> {
    let refuse = |why: &str| Err(Failure::bad_request(why));
    let AclToken { name, kind, policies, roles, global, expiration_time, expiration_ttl, .. } =
        asked;
    if roles.is_some_and(|roles| !roles.is_empty()) {
        return refuse(
            "roles are not supported by this version of Bowline; give the token policies",
        );
    } else if name.len() > MAX_NAME_BYTES {
        return refuse(&format!("the name is longer than {MAX_NAME_BYTES} bytes"));
    }
    policies.iter().try_for_each(|name| policies::check_name(name))?;
    let standing = match (kind.as_str(), policies.len()) {
        ("management", 0) => Standing::Management,
        ("management", _) => {
            return refuse("a management token may do everything, and takes no policies");
        }
        ("client", 1..=MAX_POLICIES) => Standing::Client(policies),
        ("client", _) => {
            return refuse(&format!("a client token needs 1 to {MAX_POLICIES} policies"));
        }
        _ => return refuse("a token's type must be client or management"),
    };
    let lifetime = match expiration_ttl {
        Value::Null => Duration::ZERO,
        Value::String(text) if text.is_empty() => Duration::ZERO,
        Value::String(text) => model::parse_duration(&text).map_err(Failure::bad_request)?,
        other => match other.as_u64() {
            Some(nanoseconds) => Duration::from_nanos(nanoseconds),
            None => return refuse("`ExpirationTTL` must be a duration, such as \"8h\""),
        },
    };
    Ok(Token {
        id,
        digest: Digest::of(secret.as_bytes()),
        name,
        standing,
        is_global: global,
        expires: expiration_time,
        lifetime: Some(lifetime).filter(|it| !it.is_zero()),
        stamps: Stamps::default(),
    })
}
