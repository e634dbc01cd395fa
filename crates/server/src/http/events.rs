//! `GET /v1/event/stream`: one line of JSON for each commit that has a wanted event.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use acl::Level::Read;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Query as RawQuery, State as Shared};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};
use model::Index;
use model::PartitionKind::NodePool;
use serde_json::{Value, json};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::Failure;
use super::gate::EndsItself;
use super::partitions::is_visible;
use super::query::Query;
use crate::Server;
use crate::events::{Commit, Listener, Subject, TOPICS};

const HEARTBEAT: &str = "{}\n";
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
const MAX_TOPICS: usize = 1000;
const ANY: &str = "*";

pub(super) async fn stream(
    Shared(server): Shared<Server>,
    RawQuery(parameters): RawQuery<Vec<(String, String)>>,
    query: Query,
) -> Result<Response, Failure> {
    let topics = parameters.iter().filter(|(name, _)| name == "topic");
    let topics: Vec<_> = topics.map(|(_, text)| topic(text)).collect::<Result<_, _>>()?;
    if topics.len() > MAX_TOPICS {
        return Err(Failure::bad_request(format!("give at most {MAX_TOPICS} topics")));
    }
    let next = query.parsed("index")?.unwrap_or(0);
    let off = || Failure::bad_request("the event stream is turned off, by `enable_event_broker`");
    let (past, live) = server.read().events.listen(next).ok_or_else(off)?;
    let mut heartbeat = interval_at(Instant::now() + HEARTBEAT_INTERVAL, HEARTBEAT_INTERVAL);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let subscription = Subscription { server, query, topics, next, past, live, heartbeat };
    let lines = stream::unfold(Some(subscription), |subscription| async {
        let mut subscription = subscription?;
        Some(match subscription.line().await {
            Ok(line) => (line, Some(subscription)),
            Err(why) => (format!("{}\n", json!({"Error": why})), None),
        })
    });
    let lines = stream::iter([HEARTBEAT.to_owned()]).chain(lines).map(Ok::<_, Infallible>);
    let headers = [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-cache")];
    Ok((headers, Extension(EndsItself), Body::from_stream(lines)).into_response())
}

/// `TOPIC` or `TOPIC:KEY`. A service's id may have a colon of its own.
fn topic(text: &str) -> Result<(String, String), Failure> {
    let (topic, key) = text.split_once(':').unwrap_or((text, ANY));
    if key.is_empty() || (topic != ANY && !TOPICS.contains(&topic)) {
        return Err(Failure::bad_request(format!(
            "the topic {text:?} is not TOPIC or TOPIC:KEY, with * or one of {}",
            TOPICS.join(", ")
        )));
    }
    Ok((topic.to_owned(), key.to_owned()))
}

struct Subscription {
    server: Server,
    query: Query,
    /// Each with its key. None means all.
    topics: Vec<(String, String)>,
    /// Every commit before this has been dealt with.
    next: Index,
    past: VecDeque<Arc<Commit>>,
    live: Listener,
    heartbeat: Interval,
}

impl Subscription {
    /// An error ends the stream, which never goes on after a gap.
    async fn line(&mut self) -> Result<String, String> {
        loop {
            let commit = match self.past.pop_front() {
                Some(commit) => commit,
                None => tokio::select! {
                    biased;
                    _ = self.heartbeat.tick() => return Ok(HEARTBEAT.to_owned()),
                    commit = self.live.recv() => commit.map_err(|_| format!(
                        "events came faster than they were read; those from index {} on were not sent",
                        self.next
                    ))?,
                    why = self.query.pass.lapse(&self.server) => return Err(why),
                },
            };
            if commit.index < self.next {
                continue;
            }
            self.next = commit.index + 1;
            self.query.pass.renew(&self.server.read()).map_err(|Failure(_, why)| why)?;
            let events = self.wanted(&commit);
            if !events.is_empty() {
                let mut line = json!({"Index": commit.index});
                line["Events"] = events.into();
                return Ok(format!("{line}\n"));
            }
        }
    }

    fn may_see(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Node(_) => self.query.pass.may(|rules| rules.node(Read)),
            Subject::Pool(pool) => is_visible(&self.query, NodePool, pool.name.as_str()),
            other => other.job().is_some_and(|job| self.query.covers(job)),
        }
    }

    fn wanted(&self, commit: &Commit) -> Vec<Value> {
        let show = |(kind, subject): &(&str, Subject)| {
            let (topic, keys) = (subject.topic(), subject.keys());
            let is_asked = |(asked, key): &(String, String)| {
                (asked == ANY || asked == topic) && (key == ANY || keys.contains(key))
            };
            let is_wanted = (self.topics.is_empty() || self.topics.iter().any(is_asked))
                && self.may_see(subject);
            is_wanted.then(|| {
                let mut event = json!({
                    "Topic": topic,
                    "Type": kind,
                    "Key": keys[0],
                    "FilterKeys": Some(&keys[1..]).filter(|others| !others.is_empty()),
                    "Namespace": subject.job().map_or("", |job| job.namespace.as_str()),
                    "Index": commit.index,
                });
                event["Payload"] = subject.payload(&self.server.read());
                event
            })
        };
        commit.events.iter().filter_map(show).collect()
    }
}
