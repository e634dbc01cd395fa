//! What makes this machine a member of a cluster.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use cluster::{Caller, Member, Secret};

use crate::terminal::Diagnostics;

#[derive(Clone)]
pub(super) struct Membership {
    pub member: Arc<Member>,
    pub secret: Secret,
    pub settings: config::Cluster,
}

impl Membership {
    pub(super) fn load(settings: config::Cluster, data_dir: &Path) -> Result<Self> {
        let member = Arc::new(Member::load(data_dir)?);
        Ok(Self { member, secret: Secret::new(&settings.secret.0), settings })
    }

    /// For an agent that is no server.
    pub(super) fn into_caller(self) -> Result<Caller> {
        let servers = self.settings.servers(&node::interfaces()?);
        let servers = servers.map_err(|error| Diagnostics(vec![error]))?;
        Ok(Caller::of_client(self.member, self.secret, servers))
    }
}
