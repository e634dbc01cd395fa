//! Whether an agent may tell anyone of itself.
//!
//! One with no `acl` block does as the leader does. It asks ahead of time, so that the metrics of an
//! open cluster can still be read while there is no leader.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use cluster::Purpose;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::lead::Lead;

/// For the leader's answer, and before it is asked again if it gives none.
const PATIENCE: Duration = Duration::from_secs(2);
/// In case a change of leader went unnoticed.
const RECHECK: Duration = Duration::from_secs(300);

pub(super) struct Openness(Arc<AtomicBool>);

impl Openness {
    /// `configured` is `acl.enabled`. Without it, the agent is closed until a leader says otherwise.
    pub(super) fn new(configured: Option<bool>, leads: watch::Receiver<Lead>) -> Self {
        let is_open = Arc::new(AtomicBool::new(configured == Some(false)));
        if configured.is_none() {
            tokio::spawn(follow(leads, is_open.clone()));
        }
        Self(is_open)
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Access control is on or off for a whole term, so each leader is asked once.
async fn follow(mut leads: watch::Receiver<Lead>, is_open: Arc<AtomicBool>) {
    loop {
        let lead = leads.borrow_and_update().clone();
        let answer = tokio::select! {
            answer = is_unguarded(lead) => answer,
            Ok(()) = leads.changed() => continue,
        };
        if let Some(answer) = answer {
            is_open.store(answer, Ordering::Relaxed);
        }
        let pause = if answer.is_some() { RECHECK } else { PATIENCE };
        if let Ok(Err(_)) = timeout(pause, leads.changed()).await {
            return;
        }
    }
}

/// `None` if no leader answers.
async fn is_unguarded(lead: Lead) -> Option<bool> {
    let request = Request::get("/v1/agent/health").body(Body::empty()).ok()?;
    let permit = match lead.term() {
        Some(term) => term.answer(Purpose::Api, request).await,
        None => {
            let (_, stream) = lead.caller()?.call(Purpose::Api).await.ok()?;
            cluster::http::pass(request, stream, sleep(PATIENCE)).await.ok()?
        }
    };
    permit.status().is_success().then(|| permit.headers().contains_key(server::UNGUARDED))
}
