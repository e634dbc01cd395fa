//! Whether Docker is there, now and whenever that changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use engine::Daemon;
use model::{DockerPolicy, Support};
use tokio::sync::watch;

use super::Docker;

/// Nothing tells us when a daemon starts to answer.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Presence {
    pub support: Support,
    /// The node's `driver.docker*`. They stay while Docker is away, since jobs may refer to them.
    pub attributes: BTreeMap<String, String>,
}

impl Presence {
    pub(super) fn unseen(policy: &DockerPolicy) -> Self {
        let why = policy.disabled.clone().unwrap_or_else(|| "Docker has not been asked".to_owned());
        Self { support: Support::Missing(why), attributes: BTreeMap::new() }
    }
}

impl Docker {
    pub fn presence(&self) -> watch::Receiver<Presence> {
        self.presence.subscribe()
    }

    /// Asks now, which blocks, and from then on keeps [`Self::presence`] up to date.
    pub fn watch(self: &Arc<Self>) -> io::Result<()> {
        if self.policy.disabled.is_some() {
            return Ok(());
        }
        let (docker, mut is_there) = (self.clone(), self.look());
        let follow = move || {
            loop {
                if is_there {
                    docker.engine.await_end();
                    docker.look();
                }
                thread::sleep(LOOK_AGAIN);
                is_there = docker.look();
            }
        };
        thread::Builder::new().name("docker".to_owned()).spawn(follow).map(drop)
    }

    fn look(&self) -> bool {
        let mut now = self.presence.borrow().clone();
        match self.engine.describe() {
            Ok(daemon) => {
                now = Presence { support: Support::Available, attributes: self.attributes(daemon) };
            }
            Err(error) => {
                let cure = "start Docker, or set endpoint in the agent's plugin \"docker\" block";
                if now.support == Support::Available {
                    tracing::warn!("{error}; its containers are left as they are");
                }
                now.support = Support::Missing(format!("{error}; {cure}"));
            }
        }
        let is_there = now.support == Support::Available;
        self.presence.send_if_modified(|last| std::mem::replace(last, now.clone()) != now);
        is_there
    }

    fn attributes(&self, daemon: Daemon) -> BTreeMap<String, String> {
        let Daemon { version, os_type, runtimes, bridge_ip } = daemon;
        let if_on = |on: bool| on.then(|| true.to_string());
        let all = [
            ("", Some("1".to_owned())),
            (".version", Some(version)),
            (".os_type", Some(os_type)),
            (".runtimes", Some(runtimes.join(","))),
            (".bridge_ip", bridge_ip),
            (".privileged.enabled", if_on(self.policy.allow_privileged)),
            (".volumes.enabled", if_on(self.policy.volumes_enabled)),
        ];
        all.into_iter().filter_map(|(key, it)| Some((format!("driver.docker{key}"), it?))).collect()
    }
}
