//! The key-value store, on Consul's route. Both of the agent's ports serve it.

use acl::Level::{Read, Write};
use api::view::KeyPair;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use model::{KeyValue, MAX_KEY_BYTES, MAX_VALUE_BYTES, Stamps};

use super::Rule::Key;
use super::query::Query;
use super::{Failure, Table};
use crate::decide::keys;
use crate::state::State;

pub(super) fn routes() -> Table {
    let add = |table: Table, path| {
        table.get(path, Key(Read), read).only_put(path, Key(Write), write).delete(
            path,
            Key(Write),
            delete,
        )
    };
    ["/v1/kv/", "/v1/kv/{*key}"].into_iter().fold(Table::default(), add)
}

fn key(path: Option<Path<String>>) -> String {
    path.map(|Path(key)| key).unwrap_or_default()
}

fn require_key(key: &str) -> Result<(), Failure> {
    if key.is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
        let why = format!("a key has 1 to {MAX_KEY_BYTES} bytes, and no control character");
        return Err(Failure::bad_request(why));
    }
    Ok(())
}

async fn read(path: Option<Path<String>>, query: Query) -> Result<Response, Failure> {
    let key = key(path);
    let changed = |state: &State| state.changed.keys;
    let absent = || Failure::not_found("");
    let is_readable = |entry: &&KeyValue| query.pass.may(|rules| rules.key(&entry.key, Read));
    if query.has("keys") {
        let view = |state: &State| {
            let separator = query.text("separator");
            let shorten = |entry: &KeyValue| {
                let rest = &entry.key[key.len()..];
                let end = separator.and_then(|it| Some(rest.find(it)? + it.len()));
                entry.key[..key.len() + end.unwrap_or(rest.len())].to_owned()
            };
            let mut names: Vec<_> =
                state.keys_under(&key).filter(is_readable).map(shorten).collect();
            names.dedup();
            if names.is_empty() && !key.is_empty() { Err(absent()) } else { Ok(names) }
        };
        return query.block(changed, view).await;
    }
    let is_tree = query.has("recurse");
    if !is_tree {
        require_key(&key)?;
    }
    let mut raw = None;
    let view = |state: &State| {
        let found = state.keys_under(&key).take_while(|entry| is_tree || entry.key == key);
        let found: Vec<KeyPair> = found.filter(is_readable).map(Into::into).collect();
        let first = found.first().ok_or_else(absent)?;
        if query.has("raw") && !is_tree {
            let text = first.value.as_deref().unwrap_or_default();
            raw = Some(BASE64_STANDARD.decode(text).map_err(Failure::internal)?);
        }
        Ok(found)
    };
    let response = query.block(changed, view).await?;
    Ok(match raw {
        Some(bytes) => {
            (response.into_parts().0, [(CONTENT_TYPE, "text/plain")], bytes).into_response()
        }
        None => response,
    })
}

async fn write(path: Option<Path<String>>, query: Query, body: Bytes) -> Result<Response, Failure> {
    let key = key(path);
    require_key(&key)?;
    if query.has("acquire") || query.has("release") {
        let why = "sessions and locks are not supported by this version of Bowline";
        return Err(Failure::bad_request(why));
    }
    if body.len() > MAX_VALUE_BYTES {
        let (size, most) = (body.len(), MAX_VALUE_BYTES >> 10);
        let why = format!("the value has {size} bytes; the limit is {most} KiB");
        return Err(Failure::bad_request(why));
    }
    // Templates and both command lines drop it, so they could never read such a key.
    if key.starts_with('/') {
        return Err(Failure::bad_request("a key must not begin with \"/\""));
    }
    let (flags, expected) = (query.parsed("flags")?.unwrap_or(0), query.expected_index()?);
    let new =
        KeyValue { key, value: BASE64_STANDARD.encode(body), flags, stamps: Stamps::default() };
    let (is_done, index) = query.write(move |state, _| Ok(keys::put(state, new, expected))).await?;
    Ok(query.answer(index, Ok(is_done)))
}

async fn delete(path: Option<Path<String>>, query: Query) -> Result<Response, Failure> {
    let (key, expected, is_tree) = (key(path), query.expected_index()?, query.has("recurse"));
    match (is_tree, expected) {
        (true, Some(_)) => return Err(Failure::bad_request("give `cas` or `recurse`, not both")),
        (true, None) => {}
        (false, _) => require_key(&key)?,
    }
    let decide = move |state: &State| match is_tree {
        true => keys::delete_under(state, &key),
        false => keys::delete(state, &key, expected),
    };
    let (is_done, index) = query.write(move |state, _| Ok(decide(state))).await?;
    Ok(query.answer(index, Ok(is_done)))
}
