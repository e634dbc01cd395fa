//! Lets tasks that start together copy one slim mount namespace, in place of the host's.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use linux::crowded::Template;

/// What the host mounts below a private mount never reaches a template, so none is used for long.
const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Templates {
    crowded: Vec<PathBuf>,
    /// It lasts only while some task is starting from it.
    newest: Mutex<Option<(Weak<Template>, Instant)>>,
}

impl Templates {
    pub(crate) fn without(crowded: Vec<PathBuf>) -> Self {
        Self { crowded, newest: Mutex::default() }
    }

    /// `None` where none can be made, which costs only time and memory. Blocks.
    pub(crate) fn get(&self) -> Option<Arc<Template>> {
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = newest.as_ref().filter(|(_, made)| made.elapsed() < LIFETIME);
        if let Some(template) = fresh.and_then(|(template, _)| template.upgrade()) {
            return Some(template);
        }
        let made = Template::without(&self.crowded);
        let template =
            Arc::new(made.inspect_err(|it| tracing::debug!("no mount template: {it}")).ok()?);
        *newest = template.follows_host.then(|| (Arc::downgrade(&template), Instant::now()));
        Some(template)
    }
}
