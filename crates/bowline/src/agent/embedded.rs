//! The agent inside `bowline up`.

use std::path::PathBuf;

use anyhow::Result;
use config::{Flags, LogLevel};
use tokio::runtime::Runtime;

use super::running::{self, Agent, Listeners};
use super::{keep_nothing, load, logging};

/// A temporary agent on threads of its own.
pub(crate) struct Embedded {
    agent: Agent,
    runtime: Runtime,
}

impl Embedded {
    /// Returns once its node can take work.
    pub(crate) fn start(config_paths: &[PathBuf]) -> Result<Self> {
        let mut config = load(config_paths, &Flags { dev: true, ..Flags::default() })?.config;
        anyhow::ensure!(
            !config.has_access_control() && config.tls.is_none(),
            "the agent of \"bowline up\" has no access control and no HTTPS. Leave out acl.enabled \
             and tls.http, or use \"bowline agent\"."
        );
        keep_nothing(&mut config);
        // `up` tells the story of the tasks itself.
        let level =
            if config.log_level == LogLevel::Info { LogLevel::Error } else { config.log_level };
        logging::start(level, config.log_json);
        let runtime = running::runtime()?;
        let agent = runtime.block_on(Agent::start(config, Listeners::Anywhere))?;
        Ok(Self { agent, runtime })
    }

    pub(crate) fn address(&self) -> String {
        self.agent.url()
    }

    /// Stops every allocation, and removes all that was made.
    pub(crate) fn stop(self) -> Result<()> {
        let outcome = self.runtime.block_on(self.agent.stop());
        self.runtime.shutdown_background();
        outcome
    }
}
