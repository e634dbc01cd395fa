//! The order of a list, and the part of it that one answer holds.

use std::fmt::Display;

use axum::response::{IntoResponse, Response};
use model::{Index, Stamps};
use serde::Serialize;

use super::Failure;
use super::query::Query;
use crate::state::State;

/// The key of a list that is in order of age.
pub(super) fn by_age(stamps: &Stamps, id: impl Display) -> String {
    format!("{:020}.{id}", stamps.create_index)
}

/// A blocking query for one page of a list. A page starts at a key, so it does not matter if that
/// item has gone meanwhile.
pub(super) async fn list<T: Serialize>(
    query: &Query,
    changed: impl Fn(&State) -> Index,
    keyed: impl FnOnce(&State) -> Vec<(String, T)>,
) -> Result<Response, Failure> {
    let size = query.parsed::<usize>("per_page")?.filter(|size| *size > 0);
    let reverse = query.flag("reverse")?;
    let mut next = None;
    let view = |state: &State| {
        let mut items = keyed(state);
        let order = |a: &str, b: &str| if reverse { b.cmp(a) } else { a.cmp(b) };
        if let Some(first) = query.text("next_token") {
            items.retain(|(key, _)| order(first, key).is_le());
        }
        items.sort_by(|(a, _), (b, _)| order(a, b));
        let mut items = items.into_iter();
        let page = items.by_ref().take(size.unwrap_or(usize::MAX)).map(|(_, item)| item);
        let page: Vec<_> = page.collect();
        next = items.next().map(|(key, _)| [("x-nomad-nexttoken", key)]);
        Ok(page)
    };
    let response = query.block(changed, view).await?;
    Ok((next, response).into_response())
}
