//! The servers of a cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A server, as it describes itself to the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub name: String,
    pub region: String,
    pub datacenter: String,
    /// The `HOST:PORT` of its cluster port, or of its API if it has none.
    pub address: String,
    /// Bowline's.
    pub release: String,
    /// What all servers should be given alike, by key.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}

super::views! {
    /// `GET /v1/agent/members`.
    struct Members {
        server_name: String,
        server_region: String,
        server_datacenter as "ServerDC": String,
        members: Vec<Member>,
    }

    struct Member {
        name: String,
        addr: String,
        port: u16,
        status: String,
        tags: BTreeMap<String, String>,
    }
}

impl From<&Peer> for Member {
    fn from(Peer { name, region, datacenter, address, release, settings: _ }: &Peer) -> Self {
        let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
        let host = host.trim_matches(['[', ']']);
        let tags = [
            ("build", model::NOMAD_VERSION),
            ("bowline", release),
            ("dc", datacenter),
            ("region", region),
            ("role", "nomad"),
            ("rpc_addr", host),
            ("port", port),
        ];
        Self {
            name: format!("{name}.{region}"),
            addr: host.into(),
            port: port.parse().unwrap_or_default(),
            status: "alive".into(),
            tags: tags.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
        }
    }
}
