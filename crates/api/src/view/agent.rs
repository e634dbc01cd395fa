//! What an agent says of itself.

use std::collections::BTreeMap;

use super::{Member, Peer};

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

    /// `GET /v1/agent/health`.
    struct AgentHealth {
        #[serde(skip_serializing_if = "Option::is_none")]
        client as "client": Option<Health>,
        #[serde(skip_serializing_if = "Option::is_none")]
        server as "server": Option<Health>,
    }

    struct Health {
        ok as "ok": bool,
        message as "message": String,
    }
}

impl AgentSelf {
    /// `node` is `None` on an agent that runs no tasks, and `leads` on one that is no server.
    pub fn new(agent: &Peer, node: Option<model::NodeId>, leads: Option<bool>) -> Self {
        let Peer { name, region, datacenter, .. } = agent;
        let pairs = |pairs: &[(&str, &str)]| {
            pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
        };
        let release = concat!("bowline.", env!("CARGO_PKG_VERSION"));
        let runtime = [("kernel.name", std::env::consts::OS), ("version", release)];
        Self {
            config: AgentConfig {
                region: region.into(),
                datacenter: datacenter.into(),
                node_name: name.into(),
                version: AgentVersion {
                    version: model::NOMAD_VERSION.into(),
                    version_metadata: release.into(),
                },
            },
            member: agent.into(),
            stats: node
                .map(|id| ("client".into(), pairs(&[("node_id", &id.to_string())])))
                .into_iter()
                .chain(leads.map(|leads| {
                    ("nomad".into(), pairs(&[("server", "true"), ("leader", &leads.to_string())]))
                }))
                .chain([("runtime".into(), pairs(&runtime))])
                .collect(),
        }
    }
}

impl AgentHealth {
    /// Each part that the agent has, with what ails it.
    pub fn new(client: Option<Result<(), String>>, server: Option<Result<(), String>>) -> Self {
        let health = |part: Result<(), String>| Health {
            ok: part.is_ok(),
            message: part.err().unwrap_or_else(|| "ok".into()),
        };
        Self { client: client.map(health), server: server.map(health) }
    }
}
