//! What an agent says of itself, with or without a leader.

use api::view::{AgentHealth, AgentSelf, Peer};
use axum::Json;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use cluster::Purpose;
use config::Config;
use model::NodeId;
use node::Node;
use serde_json::json;
use tokio::sync::watch;

use super::figures::Figures;
use super::lead::Lead;
use super::openness::Openness;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Topic {
    Description,
    ConsulDescription,
    Health,
    Metrics,
}

pub(super) struct Own {
    me: Peer,
    is_server: bool,
    pub has_access_control: bool,
    openness: Openness,
    figures: Figures,
    node: Option<Node>,
}

impl Own {
    pub(super) fn new(
        me: Peer,
        config: &Config,
        node: Option<&Node>,
        leads: watch::Receiver<Lead>,
    ) -> Self {
        let figures = Figures::new(config, &me.name, node.cloned());
        let node = node.cloned();
        Self {
            me,
            is_server: config.is_server,
            has_access_control: config.has_access_control(),
            openness: Openness::new(config.access_control, leads),
            figures,
            node,
        }
    }

    /// `None` if the request is the leader's to answer.
    pub(super) fn topic(purpose: Purpose, request: &Parts) -> Option<Topic> {
        let topic = match (purpose, request.uri.path()) {
            (Purpose::Api, "/v1/agent/self") => Topic::Description,
            (Purpose::Api, "/v1/agent/health") => Topic::Health,
            (Purpose::Api, "/v1/metrics") => Topic::Metrics,
            (Purpose::Consul, "/v1/agent/self") => Topic::ConsulDescription,
            _ => return None,
        };
        [Method::GET, Method::HEAD].contains(&request.method).then_some(topic)
    }

    /// Whether the leader must first say that the caller may ask.
    pub(super) fn needs_permit(&self, topic: Topic) -> bool {
        topic != Topic::Health && !self.openness.is_open()
    }

    pub(super) fn node_id(&self) -> Option<NodeId> {
        self.node.as_ref().map(Node::id)
    }

    pub(super) async fn answer(&self, topic: Topic, uri: &Uri, lead: &Lead) -> Response {
        match topic {
            Topic::Description => {
                let leads = self.is_server.then(|| lead.term().is_some());
                Json(AgentSelf::new(&self.me, self.node_id(), leads)).into_response()
            }
            Topic::ConsulDescription => {
                let Peer { name, datacenter, .. } = &self.me;
                let config = json!({
                    "Datacenter": datacenter,
                    "NodeName": name,
                    "NodeID": self.node_id(),
                    "Server": self.is_server,
                });
                Json(json!({"Config": config, "Member": {"Name": name}})).into_response()
            }
            Topic::Health => self.health(lead),
            Topic::Metrics => self.figures.answer(uri, lead).await,
        }
    }

    fn health(&self, lead: &Lead) -> Response {
        let client = self.node.as_ref().map(|node| match node.is_linked() {
            true => Ok(()),
            false => Err("not ready".to_owned()),
        });
        let server = self.is_server.then(|| match lead {
            Lead::Here(_) | Lead::Elsewhere(_) => Ok(()),
            Lead::Soon => Err("no leader yet".to_owned()),
            Lead::Unknown(why, _) => Err(why.clone()),
        });
        let is_well = client.iter().chain(&server).all(Result::is_ok);
        let status = if is_well { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR };
        (status, Json(AgentHealth::new(client, server))).into_response()
    }
}
