//! Listens to `/v1/event/stream`.

use std::io::{BufRead, BufReader, Lines};

use serde_json::Value;
use ureq::BodyReader;

use super::Agent;

pub(crate) struct Events(Lines<BufReader<BodyReader<'static>>>);

impl Agent<'_> {
    /// Returns once it is subscribed. `query` is such as `topic=Job&index=7`.
    #[track_caller]
    pub(crate) fn events(&self, query: &str, token: &str) -> Events {
        let path = format!("/v1/event/stream?{query}");
        let answer = super::api::open(&self.address, "GET", &path, &[("X-Nomad-Token", token)], "");
        let (head, body) = answer.expect("the agent answers").into_parts();
        let mut events = Events(BufReader::new(body.into_reader()).lines());
        assert_eq!((head.status.as_u16(), events.line()), (200, Some(serde_json::json!({}))));
        events
    }
}

impl Events {
    /// Waits for the stream to end, with an error that has `text`.
    #[track_caller]
    pub(crate) fn ends_with(mut self, text: &str) {
        let last = std::iter::from_fn(|| self.line()).last().unwrap_or_default();
        assert!(last["Error"].as_str().is_some_and(|why| why.contains(text)), "{last}");
    }

    /// `None` at the end of the stream.
    #[track_caller]
    pub(crate) fn line(&mut self) -> Option<Value> {
        Some(serde_json::from_str(&self.0.next()?.expect("a line in time")).expect("JSON"))
    }

    /// All events, up to the end of the line that has one which `is_last`.
    #[track_caller]
    pub(crate) fn until(&mut self, is_last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut all: Vec<Value> = Vec::new();
        while !all.iter().any(&is_last) {
            let line = self.line().unwrap_or_else(|| panic!("the stream ended after {all:#?}"));
            all.extend(line["Events"].as_array().into_iter().flatten().cloned());
        }
        all
    }
}
