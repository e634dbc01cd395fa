//! Takes each HTTP request to the leader, whichever agent was asked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::UPGRADE;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use cluster::{Purpose, Stream};
use tokio::sync::watch;
use tokio::time::timeout;

use super::events;
use super::lead::{Lead, STALE, Term};
use super::own::Own;

/// How long a request waits for a leader to be chosen.
const HOLD: Duration = Duration::from_secs(7);
const REDIAL: Duration = Duration::from_millis(100);
/// How many times a read is sent, if leaders keep going before they answer it.
const READ_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub(super) struct Front {
    purpose: Purpose,
    lead: watch::Sender<Lead>,
    own: Arc<Own>,
}

enum Way {
    Here(Arc<Term>),
    /// With what shows that this agent has given that leader up.
    There(Box<Stream>, watch::Receiver<Lead>),
}

impl Front {
    pub(super) fn router(purpose: Purpose, lead: &watch::Sender<Lead>, own: Arc<Own>) -> Router {
        Router::new().fallback(answer).with_state(Self { purpose, lead: lead.clone(), own })
    }

    /// A failure says why no leader answered.
    async fn ask_leader(&self, head: &Parts, body: Body) -> Result<Response, String> {
        let is_read = head.method == Method::GET && !head.headers.contains_key(UPGRADE);
        let mut body = Some(body);
        for _ in 0..if is_read { READ_ATTEMPTS } else { 1 } {
            let request = Request::from_parts(head.clone(), body.take().unwrap_or_default());
            let answer =
                match self.find_way().await.map_err(|why| format!("No cluster leader: {why}"))? {
                    Way::Here(term) => Some(term.answer(self.purpose, request).await),
                    Way::There(stream, mut lead) => {
                        let abandoned = async move { drop(lead.changed().await) };
                        let passed = cluster::http::pass(request, stream, abandoned).await.ok();
                        passed.map(|answer| match answer.status() {
                            StatusCode::OK if is_read && head.uri.path() == events::PATH => {
                                answer.map(events::ending_in_error)
                            }
                            _ => answer,
                        })
                    }
                };
            if let Some(mut response) = answer
                && (response.headers_mut().remove(STALE).is_none() || !is_read)
            {
                return Ok(response);
            }
        }
        Err("the leader was lost before it answered, so a change may or may not have been saved"
            .into())
    }

    async fn find_way(&self) -> Result<Way, String> {
        let (started, mut leads) = (Instant::now(), self.lead.subscribe());
        loop {
            let lead = leads.borrow_and_update().clone();
            let why = match (lead.term(), lead) {
                (Some(term), _) => return Ok(Way::Here(term)),
                (_, Lead::Unknown(why, _)) => return Err(why),
                (_, Lead::Elsewhere(caller)) => tokio::select! {
                    called = caller.call(self.purpose) => match called {
                        Ok((_, stream)) => return Ok(Way::There(Box::new(stream), leads)),
                        Err(error) if error.is_hopeless => return Err(error.to_string()),
                        Err(error) => error.to_string(),
                    },
                    _ = leads.changed() => continue,
                },
                _ => "one is being chosen, or is loading the store; try again".to_owned(),
            };
            if started.elapsed() >= HOLD {
                return Err(why);
            }
            let _ = timeout(REDIAL, leads.changed()).await;
        }
    }
}

async fn answer(State(front): State<Front>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    head.headers.remove(server::CALLERS_NODE);
    if let Some(id) = front.own.node_id().and_then(|id| id.to_string().parse().ok()) {
        head.headers.insert(server::CALLERS_NODE, id);
    }
    if front.own.has_access_control {
        head.headers.insert(server::EXPECTS_RULES, 1.into());
    }
    let leaderless = |why| (StatusCode::INTERNAL_SERVER_ERROR, why).into_response();
    let Some(topic) = Own::topic(front.purpose, &head) else {
        return front.ask_leader(&head, body).await.unwrap_or_else(leaderless);
    };
    if front.own.needs_permit(topic) {
        match front.ask_leader(&head, body).await {
            Ok(permit) if permit.status().is_success() => {}
            refusal => return refusal.unwrap_or_else(leaderless),
        }
    }
    let lead = front.lead.borrow().clone();
    front.own.answer(topic, &head.uri, &lead).await
}
