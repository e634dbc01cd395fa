//! Blocking queries.

use std::time::Duration;

use api::view::Evaluation;
use serde::de::DeserializeOwned;
use ureq::http::Method;

use super::{ANSWER_TIMEOUT, Client, Error, Route};

/// Below the idle limit of common proxies.
const LONGEST_WAIT: Duration = Duration::from_secs(50);

/// Reads one route again and again: the first time at once, then whenever it may have changed.
pub(crate) struct Watch<'a> {
    client: &'a Client,
    route: Route,
    index: u64,
}

impl<'a> Watch<'a> {
    pub(crate) fn new(client: &'a Client, route: Route) -> Self {
        Self { client, route, index: 0 }
    }

    pub(crate) fn next<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        self.next_within(LONGEST_WAIT)
    }

    pub(crate) fn next_within<T: DeserializeOwned>(&mut self, wait: Duration) -> Result<T, Error> {
        let mut route = self.route.clone();
        if self.index > 0 {
            // A wait of 0 would mean the server's default.
            let wait = format!("{}ms", wait.as_millis().max(1));
            route = route.with("index", self.index).with("wait", wait);
        }
        let answer = self.client.send(Method::GET, route, vec![], Some(wait + ANSWER_TIMEOUT))?;
        let index = answer.headers().get("X-Nomad-Index");
        self.index = index.and_then(|index| index.to_str().ok()?.parse().ok()).unwrap_or(0).max(1);
        self.client.decode(&self.route, answer)
    }
}

impl Client {
    /// Waits until the scheduler has run an evaluation.
    pub(crate) fn evaluated(&self, id: &str) -> Result<Evaluation, Error> {
        let mut watch = Watch::new(self, Route::new(&["evaluation", id]));
        loop {
            let eval: Evaluation = watch.next()?;
            if eval.status != "pending" {
                return Ok(eval);
            }
        }
    }
}
