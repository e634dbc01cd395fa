//! `GET /v1/metrics`, which each agent answers for itself.

use std::collections::BTreeMap;
use std::time::Instant;

use axum::extract::Query;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use config::Config;
use metrics::{HostLabel, Report, Settings};
use node::Node;

use super::lead::Lead;

pub(super) struct Figures {
    settings: Settings,
    host: Option<String>,
    node: Option<Node>,
    is_server: bool,
    started: Instant,
}

impl Figures {
    /// `name` is the agent's.
    pub(super) fn new(config: &Config, name: &str, node: Option<Node>) -> Self {
        let settings = config.telemetry.clone();
        let host = match settings.host_label {
            HostLabel::Hostname => Some(node::hostname()),
            HostLabel::NodeName => Some(name.to_owned()),
            HostLabel::None => None,
        };
        Self { settings, host, node, is_server: config.is_server, started: Instant::now() }
    }

    pub(super) async fn answer(&self, uri: &Uri, lead: &Lead) -> Response {
        let parameters: BTreeMap<String, String> = match Query::try_from_uri(uri) {
            Ok(Query(parameters)) => parameters,
            Err(refusal) => return refusal.into_response(),
        };
        match parameters.get("format").map_or("", String::as_str) {
            "prometheus" if self.settings.prometheus => {
                let text = self.report(lead).await.to_prometheus();
                ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
            }
            "prometheus" => {
                let why = "Prometheus is not enabled: telemetry.prometheus_metrics is false";
                (StatusCode::UNSUPPORTED_MEDIA_TYPE, why).into_response()
            }
            "" | "json" => {
                let json = self.report(lead).await.to_json(self.started.elapsed());
                let is_pretty = parameters.get("pretty").is_some_and(|value| value != "0");
                let text = if is_pretty { format!("{json:#}") } else { json.to_string() };
                ([(CONTENT_TYPE, "application/json")], text).into_response()
            }
            other => {
                let why = format!("the format {other:?} is neither json nor prometheus");
                (StatusCode::BAD_REQUEST, why).into_response()
            }
        }
    }

    async fn report(&self, lead: &Lead) -> Report<'_> {
        let mut report = Report::new(&self.settings, self.host.clone());
        if let Some(bytes) = resident_bytes() {
            report.gauge("bowline.agent.resident_bytes", &[], bytes);
        }
        if let Some(node) = &self.node {
            node.measure(&mut report).await;
        }
        if self.is_server {
            server::measure(lead.term().as_ref().map(|term| &term.server), &mut report);
        }
        report
    }
}

fn resident_bytes() -> Option<f64> {
    let sizes = std::fs::read_to_string("/proc/self/statm").ok()?;
    Some(sizes.split(' ').nth(1)?.parse::<f64>().ok()? * rustix::param::page_size() as f64)
}
