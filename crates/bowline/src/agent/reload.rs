//! What SIGHUP does.

use std::path::PathBuf;

use config::{Fixed, Flags, Loaded};

use super::logging::Log;
use super::running::Agent;
use crate::terminal;

pub(super) struct Reloader {
    pub paths: Vec<PathBuf>,
    pub flags: Flags,
    /// As the agent started with them.
    pub fixed: Fixed,
    pub log: Log,
}

impl Reloader {
    pub(super) fn reload(&self, agent: &Agent) {
        let Loaded { config, warnings, fixed } = match config::load(&self.paths, &self.flags) {
            Ok(loaded) => loaded,
            Err(faults) => {
                terminal::report(&faults);
                return tracing::error!("cannot reload the configuration; the old settings stay");
            }
        };
        terminal::report(&warnings);
        self.log.set_level(config.log_level);
        if let Some((https, tls)) = agent.https.as_ref().zip(config.tls) {
            https.reload(&tls);
        }
        if let Some(client) = config.client {
            agent.reload(client);
        }
        for key in self.fixed.differences(&fixed) {
            tracing::warn!(
                "{key} has changed, and cannot be reloaded; restart the agent, which leaves tasks \
                 running"
            );
        }
        tracing::info!("reloaded the configuration");
    }
}
