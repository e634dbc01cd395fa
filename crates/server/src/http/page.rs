//! The order of a list, and the part of it that one answer holds.

use axum::response::{IntoResponse, Response};
use filter::Filter;
use model::Index;
use serde::Serialize;
use serde_json::{Value, json};

use super::Failure;
use super::entry::Entry;
use super::query::Query;
use crate::state::State;

/// The routes that answer through [`list`]. On any other, the guard refuses a `filter`.
const LISTS: &str = "acl/policies acl/policy/self acl/tokens \
                     allocations allocation/*/services connect/intentions deployments \
                     deployment/allocations/* evaluations evaluation/*/allocations jobs \
                     job/*/allocations job/*/deployments job/*/evaluations job/*/services \
                     namespaces nodes node/*/allocations node/pools node/pool/*/jobs \
                     node/pool/*/nodes services service/* vars";

pub(super) fn is_list(path: &str) -> bool {
    let parts: Vec<_> = path.strip_prefix("/v1/").unwrap_or_default().split('/').collect();
    let fits = |pattern: &str| {
        pattern.split('/').count() == parts.len()
            && pattern.split('/').zip(&parts).all(|(own, part)| own == "*" || own == *part)
    };
    // A pool may be called "allocations".
    LISTS.split(' ').any(fits) && !matches!(parts[..], ["node", "pool", _])
}

/// A blocking query for one page of a list. `view` makes it with [`Page::of`].
pub(super) async fn list<T: Serialize>(
    query: &Query,
    changed: impl Fn(&State) -> Index,
    view: impl FnOnce(&State, &mut Page) -> Result<T, Failure>,
) -> Result<Response, Failure> {
    let mut page = Page {
        query,
        size: query.parsed("per_page")?.filter(|size| *size > 0).unwrap_or(usize::MAX),
        reverse: query.flag("reverse")?,
        filter: query.text("filter").map(str::parse).transpose().map_err(Failure::bad_request)?,
        next: None,
    };
    let response = query.block(changed, |state| view(state, &mut page)).await?;
    Ok((page.next.map(|key| [("x-nomad-nexttoken", key)]), response).into_response())
}

pub(super) struct Page<'a> {
    query: &'a Query,
    size: usize,
    reverse: bool,
    filter: Option<Filter>,
    next: Option<String>,
}

impl Page<'_> {
    /// For a list that goes against its keys' order.
    pub(super) fn backwards(&mut self) -> &mut Self {
        self.reverse = !self.reverse;
        self
    }

    /// For a list whose items are made of what the filter passes.
    pub(super) fn take_filter(&mut self) -> Option<Filter> {
        self.filter.take()
    }

    /// Whether the filter looks at any of these fields.
    pub(super) fn reads(&self, fields: &[&str]) -> bool {
        self.filter.iter().any(|filter| fields.iter().any(|field| filter.reads(field)))
    }

    pub(super) fn of<E: Entry, T: Serialize>(
        &mut self,
        entries: impl IntoIterator<Item = E>,
        show: impl Fn(E) -> Option<T>,
    ) -> Result<Vec<T>, Failure> {
        self.of_stubs(entries, show, |_| ())
    }

    /// As in Nomad, a filter also sees what only the `whole` item has. A page starts at a key, so
    /// it does not matter if that item has gone meanwhile.
    pub(super) fn of_stubs<E: Entry, T: Serialize, W: Serialize>(
        &mut self,
        entries: impl IntoIterator<Item = E>,
        show: impl Fn(E) -> Option<T>,
        whole: impl Fn(E) -> W,
    ) -> Result<Vec<T>, Failure> {
        let order = |a: &str, b: &str| if self.reverse { b.cmp(a) } else { a.cmp(b) };
        let entries = entries.into_iter().filter(|it| self.query.matches_prefix(it.id()));
        let mut keyed: Vec<_> = entries.map(|entry| (entry.key(), entry)).collect();
        if let Some(first) = self.query.text("next_token") {
            if !E::could_be_key(first) {
                return Err(Failure::bad_request(format!(
                    "the `next_token` {first:?} is not one of this list's; give the \
                     X-Nomad-NextToken of the page before"
                )));
            }
            keyed.retain(|(key, _)| order(first, key).is_le());
        }
        keyed.sort_unstable_by(|(a, _), (b, _)| order(a, b));
        let mut items = Vec::new();
        for (key, entry) in keyed {
            let Some(item) = show(entry) else { continue };
            if let Some(filter) = &self.filter
                && !filter.passes(&overlaid(&item, &whole(entry))).map_err(Failure::bad_request)?
            {
                continue;
            } else if items.len() == self.size {
                self.next = Some(key);
                break;
            }
            items.push(item);
        }
        Ok(items)
    }
}

/// The fields of both.
fn overlaid(under: &impl Serialize, over: &impl Serialize) -> Value {
    let mut all = json!(under);
    if let (Value::Object(all), Value::Object(more)) = (&mut all, json!(over)) {
        all.extend(more);
    }
    all
}
