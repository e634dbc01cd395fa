//! The node's `cni/NAME` networks and its plugins' versions.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use model::{CniNetworks, Node, Support};
use network::{Network, Survey};
use tokio::sync::watch;

use super::Reloadable;
use super::folders::Folders;
use crate::{Error, spawn_thread};

const VERSION_ATTRIBUTE: &str = "plugins.cni.version.";
/// For what no file shows: a plugin's daemon that comes or goes, a link's target, a new mount.
const SWEEP: Duration = Duration::from_secs(60);
const SWEEP_WHILE_BROKEN: Duration = Duration::from_secs(5);
/// How long the agent's start waits for the first survey, in which a plugin may hang.
const FIRST_LOOK: Duration = Duration::from_millis(500);
/// The description must fit in one commit.
const MOST_NETWORKS: usize = 128;
const LONGEST_REASON: usize = 1500;

/// Keeps this part of the node's description up to date, on a thread of its own.
pub(super) fn start(
    network: Arc<Network>,
    reloadable: Arc<Reloadable>,
    publish: watch::Sender<Arc<Node>>,
) -> Result<(), Error> {
    let (looked, first_look) = mpsc::channel();
    spawn_thread("cni", move || {
        let mut survey = Survey::default();
        while !publish.is_closed() {
            let client = reloadable.client();
            let folders = Folders::watch(&client);
            let before = std::mem::replace(&mut survey, network.survey());
            complain(&before, &survey);
            super::revise(&publish, |now| describe(&survey, &client.cni_config_dir, now.clone()));
            let _ = looked.send(());
            let sweep = if problems(&survey).is_empty() { SWEEP } else { SWEEP_WHILE_BROKEN };
            folders.wait(sweep, &reloadable.for_cni, |name| survey.plugins.contains_key(name));
        }
    })?;
    let _ = first_look.recv_timeout(FIRST_LOOK);
    Ok(())
}

fn describe(survey: &Survey, config_dir: &Path, mut node: Node) -> Node {
    let shorten = |text: String| text.chars().take(LONGEST_REASON).collect::<String>();
    let absence = shorten(survey.absence(config_dir));
    node.cni = CniNetworks { absence, ..CniNetworks::default() };
    for network in survey.networks.iter().take(MOST_NETWORKS) {
        let Some(name) = &network.name else { continue };
        let support = match network.problems.join("; and ") {
            none if none.is_empty() => Support::Available,
            why => Support::Missing(shorten(format!("{}: {why}", network.file.display()))),
        };
        node.cni.by_name.entry(name.clone()).or_insert(support);
    }
    node.attributes.retain(|key, _| !key.starts_with(VERSION_ATTRIBUTE));
    let found = survey.plugins.iter().filter(|(_, plugin)| plugin.problem.is_none());
    node.attributes.extend(found.map(|(kind, plugin)| {
        let release = plugin.release.as_deref().unwrap_or("unknown");
        (format!("{VERSION_ATTRIBUTE}{kind}"), release.to_owned())
    }));
    node
}

/// Copies the part of a description that is kept here.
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
