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
        #[serde(skip_serializing_if = "Option::is_none")]
        client as "client": Option<Health>,
        server as "server": Health,
    }

    struct Health {
        ok as "ok": bool,
        message as "message": String,
    }
}

impl AgentSelf {
    /// `node` is `None` on an agent that runs no tasks.
    pub fn new(name: &str, region: &str, datacenter: &str, node: Option<model::NodeId>) -> Self {
        let pairs = |pairs: &[(&str, &str)]| {
            pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
        };
        Self {
            config: AgentConfig {
                region: region.into(),
                datacenter: datacenter.into(),
                node_name: name.into(),
                version: AgentVersion {
                    version: model::NOMAD_VERSION.into(),
                    version_metadata: concat!("bowline.", env!("CARGO_PKG_VERSION")).into(),
                },
            },
            member: Member {
                name: format!("{name}.{region}"),
                status: "alive".into(),
                tags: pairs(&[
                    ("build", model::NOMAD_VERSION),
                    ("dc", datacenter),
                    ("region", region),
                ]),
            },
            stats: node
                .map(|id| ("client".into(), pairs(&[("node_id", &id.to_string())])))
                .into_iter()
                .chain([("nomad".into(), pairs(&[("server", "true"), ("leader", "true")]))])
                .collect(),
        }
    }
}

impl AgentHealth {
    pub fn new(node_ready: Option<bool>) -> Self {
        let health = |ok| Health { ok, message: if ok { "ok" } else { "not ready" }.into() };
        Self { client: node_ready.map(health), server: health(true) }
    }
}
