//! The node's `cni/NAME` networks and its plugins' versions.

use std::sync::Arc;
use std::time::Duration;

use model::{CniNetworks, Node, Support};
use network::{Network, Survey};
use tokio::sync::watch;

use super::folders::Folders;
use crate::Settings;

const VERSION_ATTRIBUTE: &str = "plugins.cni.version.";
/// For what no file shows: a plugin's daemon that comes or goes, a link's target, a new mount.
const SWEEP: Duration = Duration::from_secs(60);
const SWEEP_WHILE_BROKEN: Duration = Duration::from_secs(5);
/// The description must fit in one commit.
const MOST_NETWORKS: usize = 128;
const LONGEST_REASON: usize = 1500;

pub(super) struct Follower {
    network: Arc<Network>,
    settings: Arc<Settings>,
    /// Watched since before `survey` was made.
    folders: Folders,
    survey: Survey,
}

impl Follower {
    /// Fills in the node's first description.
    pub(super) fn start(network: &Arc<Network>, settings: &Arc<Settings>, node: &mut Node) -> Self {
        let folders = Folders::watch(&settings.client);
        let (network, settings) = (network.clone(), settings.clone());
        let follower = Self { survey: network.survey(), network, settings, folders };
        complain(&Survey::default(), &follower.survey);
        follower.describe(node);
        follower
    }

    pub(super) fn follow(mut self, publish: &watch::Sender<Arc<Node>>) {
        while !publish.is_closed() {
            let sweep = if problems(&self.survey).is_empty() { SWEEP } else { SWEEP_WHILE_BROKEN };
            self.folders.wait(sweep, |name| self.survey.plugins.contains_key(name));
            self.folders = Folders::watch(&self.settings.client);
            let before = std::mem::replace(&mut self.survey, self.network.survey());
            complain(&before, &self.survey);
            super::revise(publish, |now| {
                let mut node = now.clone();
                self.describe(&mut node);
                node
            });
        }
    }

    fn describe(&self, node: &mut Node) {
        let shorten = |text: String| text.chars().take(LONGEST_REASON).collect::<String>();
        let absence = shorten(self.survey.absence(&self.settings.client.cni_config_dir));
        node.cni = CniNetworks { absence, ..CniNetworks::default() };
        for network in self.survey.networks.iter().take(MOST_NETWORKS) {
            let Some(name) = &network.name else { continue };
            let support = match network.problems.join("; and ") {
                none if none.is_empty() => Support::Available,
                why => Support::Missing(shorten(format!("{}: {why}", network.file.display()))),
            };
            node.cni.by_name.entry(name.clone()).or_insert(support);
        }
        node.attributes.retain(|key, _| !key.starts_with(VERSION_ATTRIBUTE));
        let found = self.survey.plugins.iter().filter(|(_, plugin)| plugin.problem.is_none());
        node.attributes.extend(found.map(|(kind, plugin)| {
            let release = plugin.release.as_deref().unwrap_or("unknown");
            (format!("{VERSION_ATTRIBUTE}{kind}"), release.to_owned())
        }));
    }
}

/// Copies the part of a description that a [`Follower`] keeps.
pub(super) fn carry_over(from: &Node, to: &mut Node) {
    to.cni = from.cni.clone();
    let versions = from.attributes.iter().filter(|(key, _)| key.starts_with(VERSION_ATTRIBUTE));
    to.attributes.extend(versions.map(|(key, value)| (key.clone(), value.clone())));
}

fn problems(survey: &Survey) -> Vec<String> {
    let of_networks = survey.networks.iter().flat_map(|network| {
        let file = network.file.display();
        network.problems.iter().map(move |why| format!("{file} cannot be used: {why}"))
    });
    let first_unused = survey.networks.get(MOST_NETWORKS).map(|network| network.file.display());
    let too_many = first_unused.map(|file| {
        format!(
            "{file} and later files cannot be used: a node has at most {MOST_NETWORKS} CNI networks"
        )
    });
    survey.problem.iter().cloned().chain(of_networks).chain(too_many).collect()
}

fn complain(before: &Survey, now: &Survey) {
    let known = problems(before);
    for problem in problems(now).iter().filter(|problem| !known.contains(problem)) {
        tracing::warn!("{problem}");
    }
}
