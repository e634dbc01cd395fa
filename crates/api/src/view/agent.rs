//! What an agent says of itself.

use std::collections::BTreeMap;

super::views! {
    /// `GET /v1/agent/self`.
    struct AgentSelf {
        config as "config": AgentConfig,
        member as "member": Member,
        stats as "stats": BTreeMap<String, BTreeMap<String, String>>,
    }

    struct AgentConfig {
        region: String,
        datacenter: String,
        node_name: String,
        version: AgentVersion,
    }

    struct AgentVersion {
        /// The Nomad release whose API it follows.
        version: String,
        /// Bowline's own release.
        version_metadata: String,
    }

    struct Member {
        name: String,
        status: String,
        tags: BTreeMap<String, String>,
    }

    /// `GET /v1/agent/health`.
    struct AgentHealth {
        client as "client": Health,
        server as "server": Health,
    }

    struct Health {
        ok as "ok": bool,
        message as "message": String,
    }
}

impl AgentSelf {
    /// An agent that is both the server and `node`.
    pub fn new(node: &model::Node) -> Self {
        let pairs = |pairs: &[(&str, &str)]| {
            pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
        };
        Self {
            config: AgentConfig {
                region: node.region.clone(),
                datacenter: node.datacenter.clone(),
                node_name: node.name.clone(),
                version: AgentVersion {
                    version: model::NOMAD_VERSION.into(),
                    version_metadata: concat!("bowline.", env!("CARGO_PKG_VERSION")).into(),
                },
            },
            member: Member {
                name: format!("{}.{}", node.name, node.region),
                status: "alive".into(),
                tags: pairs(&[
                    ("build", model::NOMAD_VERSION),
                    ("dc", &node.datacenter),
                    ("region", &node.region),
                ]),
            },
            stats: BTreeMap::from([
                ("client".into(), pairs(&[("node_id", &node.id.to_string())])),
                ("nomad".into(), pairs(&[("server", "true"), ("leader", "true")])),
            ]),
        }
    }
}

impl AgentHealth {
    pub fn new(node_ready: bool) -> Self {
        let health = |ok| Health { ok, message: if ok { "ok" } else { "not ready" }.into() };
        Self { client: health(node_ready), server: health(true) }
    }
}
