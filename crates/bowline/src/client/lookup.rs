//! Finds the one thing that an id prefix means.

use anyhow::{Result, bail};
use api::view::{AllocationStub, Evaluation, JobStub, NodeStub};
use serde::de::DeserializeOwned;

use super::{Client, Error, Route};
use crate::show::{Listed, Style};

impl Client {
    /// What starts with `prefix`, or only what is exactly that.
    pub(crate) fn matching<T: Named>(&self, prefix: &str) -> Result<Vec<T>, Error> {
        let mut found: Vec<T> =
            self.get(Route::new(&[T::LIST]).with("prefix", T::query(prefix)))?;
        found.retain(|each| each.id().starts_with(prefix));
        if found.iter().any(|each| each.id() == prefix) {
            found.retain(|each| each.id() == prefix);
        }
        Ok(found)
    }

    pub(crate) fn one<T: Named>(&self, prefix: &str) -> Result<T> {
        if prefix.is_empty() {
            bail!("the {} id is empty", T::NOUN);
        }
        only(self.matching(prefix)?, prefix)
    }
}

pub(crate) fn only<T: Named>(mut found: Vec<T>, prefix: &str) -> Result<T> {
    if found.len() > 1 {
        bail!("Prefix matched multiple {}s\n\n{}", T::NOUN, T::table(&found, Style::default()));
    }
    let Some(one) = found.pop() else {
        bail!("No {}(s) with prefix or ID {prefix:?} found", T::NOUN);
    };
    Ok(one)
}

pub(crate) trait Named: Listed + DeserializeOwned {
    const NOUN: &str;
    /// The route that lists them.
    const LIST: &str;

    fn id(&self) -> &str;

    /// Nomad searches UUIDs by whole bytes, and fails on anything else.
    fn query(prefix: &str) -> &str {
        let end = prefix.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(prefix.len()).min(8);
        &prefix[..end - end % 2]
    }
}

impl Named for JobStub {
    const NOUN: &str = "job";
    const LIST: &str = "jobs";

    fn id(&self) -> &str {
        &self.id
    }

    fn query(prefix: &str) -> &str {
        prefix
    }
}

impl Named for AllocationStub {
    const NOUN: &str = "allocation";
    const LIST: &str = "allocations";

    fn id(&self) -> &str {
        &self.id
    }
}

impl Named for NodeStub {
    const NOUN: &str = "node";
    const LIST: &str = "nodes";

    fn id(&self) -> &str {
        &self.id
    }
}

impl Named for Evaluation {
    const NOUN: &str = "evaluation";
    const LIST: &str = "evaluations";

    fn id(&self) -> &str {
        &self.id
    }
}
