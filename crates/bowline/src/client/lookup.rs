//! Finds the one thing that an id prefix means.

use anyhow::{Result, bail};
use api::view::{AllocationStub, Deployment, Evaluation, JobStub, NodeStub};
use diagnostic::did_you_mean;
use serde::de::DeserializeOwned;

use super::{Client, Error, Route};
use crate::show::{Listed, Style};

impl Client {
    /// What starts with `prefix`, or only what is exactly that.
    pub(crate) fn matching<T: Named>(&self, prefix: &str) -> Result<Vec<T>, Error> {
        let mut found: Vec<T> =
            self.get(Route::new(&[T::LIST]).with("prefix", T::query(prefix)))?;
        let is_exact = |each: &T| each.id() == prefix || each.name() == Some(prefix);
        if found.iter().any(is_exact) {
            found.retain(is_exact);
        } else {
            found.retain(|each| each.id().starts_with(prefix));
        }
        Ok(found)
    }

    pub(crate) fn one<T: Named>(&self, prefix: &str) -> Result<T> {
        if prefix.is_empty() {
            bail!("the {} id is empty", T::NOUN);
        }
        let found = self.matching(prefix)?;
        if found.is_empty()
            && let Some(help) = self.instead::<T>(prefix)
        {
            bail!("{}\n  {help}", none::<T>(prefix));
        }
        only(found, prefix)
    }

    /// What may have been meant by a word that found nothing. A refused request only means no help.
    pub(crate) fn instead<T: Named>(&self, word: &str) -> Option<String> {
        let elsewhere = self.within("*").matching::<T>(word).unwrap_or_default();
        if let Some(namespace) = elsewhere.first().and_then(T::namespace) {
            return Some(format!("There is one in another namespace: add -namespace {namespace}"));
        }
        T::instead(self, word)
    }

    /// For a job's id, given in place of one that `command` lists.
    fn of_job(&self, word: &str, command: &str) -> Option<String> {
        let is_job = self.matching::<JobStub>(word).ok()?.iter().any(|job| job.id == word);
        is_job.then(|| format!("That is a job; choose from \"bowline {command} {word}\"."))
    }
}

fn none<T: Named>(prefix: &str) -> String {
    format!("No {}(s) with prefix or ID {prefix:?} found", T::NOUN)
}

pub(crate) fn only<T: Named>(mut found: Vec<T>, prefix: &str) -> Result<T> {
    if found.len() > 1 {
        bail!("Prefix matched multiple {}s\n\n{}", T::NOUN, T::table(&found, Style::default()));
    }
    let Some(one) = found.pop() else {
        bail!(none::<T>(prefix));
    };
    Ok(one)
}

pub(crate) trait Named: Listed + DeserializeOwned {
    const NOUN: &str;
    /// The route that lists them.
    const LIST: &str;

    fn id(&self) -> &str;

    fn namespace(&self) -> Option<&str>;

    /// A name that someone chose goes before a random id that happens to start the same way.
    fn name(&self) -> Option<&str> {
        None
    }

    /// Help for a word that is the id of none.
    fn instead(client: &Client, word: &str) -> Option<String>;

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

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    fn instead(client: &Client, word: &str) -> Option<String> {
        if [".nomad", ".hcl", ".json"].iter().any(|ending| word.ends_with(ending)) {
            return Some(
                "Give the job's id, not its file. \"bowline job status\" lists them.".into(),
            );
        }
        let jobs = client.matching::<Self>("").ok()?;
        did_you_mean(word, jobs.iter().map(Self::id))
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

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    fn instead(client: &Client, word: &str) -> Option<String> {
        let help = client.of_job(word, "job allocs")?;
        Some(help + " With -job, \"logs\", \"exec\" and \"fs\" choose one.")
    }
}

impl Named for NodeStub {
    const NOUN: &str = "node";
    const LIST: &str = "nodes";

    fn id(&self) -> &str {
        &self.id
    }

    fn namespace(&self) -> Option<&str> {
        None
    }

    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn instead(client: &Client, word: &str) -> Option<String> {
        let nodes = client.matching::<Self>("").ok()?;
        did_you_mean(word, nodes.iter().filter_map(Self::name))
    }

    /// An agent searches only ids.
    fn query(_: &str) -> &str {
        ""
    }
}

impl Named for Evaluation {
    const NOUN: &str = "evaluation";
    const LIST: &str = "evaluations";

    fn id(&self) -> &str {
        &self.id
    }

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    fn instead(client: &Client, word: &str) -> Option<String> {
        client.of_job(word, "eval list -job")
    }
}

impl Named for Deployment {
    const NOUN: &str = "deployment";
    const LIST: &str = "deployments";

    fn id(&self) -> &str {
        &self.id
    }

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    fn instead(client: &Client, word: &str) -> Option<String> {
        client.of_job(word, "job deployments")
    }
}
