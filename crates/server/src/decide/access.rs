//! Writing policies and tokens.

use std::time::Duration;

use model::{Index, Stamps, Timestamp};

use super::Refusal;
use crate::access::{AccessKey, AccessRecord, Policy, Token};
use crate::record::{Change, Key, Record, Unit};
use crate::state::State;

const MAX_POLICIES: usize = 1000;
const MAX_TOKENS: usize = 100_000;

fn put(record: AccessRecord) -> Change {
    Change::Put(Record::Access(record))
}

/// `reset` is the number in the reset file, if there is one.
pub(crate) fn bootstrap(
    state: &State,
    token: Token,
    reset: Option<Index>,
) -> Result<Unit, Refusal> {
    let why = match (state.access.bootstrapped, reset) {
        (Some(index), None) => format!("ACL bootstrap already done (reset index: {index})"),
        (Some(index), Some(given)) if given != index => {
            format!("Invalid bootstrap reset index (specified {given}, reset index: {index})")
        }
        _ if state.access.token_of(&token.digest).is_some() => {
            "a token has that secret already".to_owned()
        }
        _ => {
            let mark = AccessRecord::Bootstrap(Stamps::default());
            return Ok(vec![put(AccessRecord::Token(token)), put(mark)]);
        }
    };
    Err(Refusal::Invalid(why))
}

pub(crate) fn put_policy(state: &State, mut policy: Policy) -> Result<Unit, Refusal> {
    match state.access.policies.get(&policy.name) {
        Some(old) => policy.stamps = old.stamps,
        None if state.access.policies.len() >= MAX_POLICIES => {
            return Err(Refusal::Invalid(format!("there may be at most {MAX_POLICIES} policies")));
        }
        None => {}
    }
    Ok(vec![put(AccessRecord::Policy(policy))])
}

pub(crate) fn create_token(state: &State, token: Token) -> Result<Unit, Refusal> {
    if state.access.tokens.len() >= MAX_TOKENS {
        return Err(Refusal::Invalid(format!("there may be at most {MAX_TOKENS} tokens")));
    }
    Ok(vec![put(AccessRecord::Token(token))])
}

/// Takes from `asked` what can be changed. Its expiry may be left out.
pub(crate) fn update_token(state: &State, asked: Token) -> Result<Unit, Refusal> {
    let old = state.access.tokens.get(&asked.id).ok_or_else(no_token)?;
    let Token { name, standing, is_global, expires, lifetime, .. } = asked;
    if expires.or(old.expires) != old.expires || lifetime.or(old.lifetime) != old.lifetime {
        return Err(Refusal::Invalid("a token's expiry cannot be changed; create another".into()));
    }
    Ok(vec![put(AccessRecord::Token(Token { name, standing, is_global, ..old.clone() }))])
}

pub(crate) fn delete(state: &State, key: AccessKey) -> Result<Unit, Refusal> {
    match &key {
        AccessKey::Token(id) if !state.access.tokens.contains_key(id) => Err(no_token()),
        AccessKey::Policy(name) if !state.access.policies.contains_key(name) => Err(no_policy()),
        _ => Ok(vec![Change::Delete(Key::Access(key))]),
    }
}

/// Deletes the tokens that expired at least `age` ago.
pub(super) fn collect(state: &State, age: Duration, now: Timestamp) -> impl Iterator<Item = Unit> {
    let is_old = move |end| Duration::try_from(now.duration_since(end)).is_ok_and(|it| it >= age);
    let old = state.access.tokens.values().filter(move |token| token.expires.is_some_and(is_old));
    old.map(|token| vec![Change::Delete(Key::Access(AccessKey::Token(token.id)))])
}

pub(crate) fn no_token() -> Refusal {
    Refusal::Unknown("ACL token".into())
}

pub(crate) fn no_policy() -> Refusal {
    Refusal::Unknown("ACL policy".into())
}
