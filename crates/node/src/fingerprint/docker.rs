//! The part of the node's description that follows Docker.

use std::sync::Arc;

use drivers::{Drivers, Presence};
use model::Node;
use tokio::sync::watch;

use super::revise;
use crate::Error;

const DRIVER: &str = "docker";

/// Asks Docker, so that a restart of the agent is not taken for a loss of the driver. Blocks.
pub(super) fn add(drivers: &Drivers, node: &mut Node) -> Result<(), Error> {
    drivers.docker().watch().map_err(|cause| Error::System { action: "start a thread", cause })?;
    set(node, drivers.docker().presence().borrow().clone());
    Ok(())
}

pub(super) async fn follow(
    mut docker: watch::Receiver<Presence>,
    publish: watch::Sender<Arc<Node>>,
) {
    docker.mark_changed();
    while docker.changed().await.is_ok() {
        let presence = docker.borrow_and_update().clone();
        revise(&publish, |now| {
            let mut node = now.clone();
            set(&mut node, presence);
            node
        });
    }
}

pub(super) fn carry_over(from: &Node, to: &mut Node) {
    let mut attributes = from.attributes.clone();
    attributes.retain(|key, _| is_dockers(key));
    if let Some(support) = from.drivers.get(DRIVER).cloned() {
        set(to, Presence { support, attributes });
    }
}

fn set(node: &mut Node, Presence { support, attributes }: Presence) {
    node.drivers.insert(DRIVER.to_owned(), support);
    node.attributes.retain(|key, _| !is_dockers(key));
    node.attributes.extend(attributes);
}

fn is_dockers(attribute: &str) -> bool {
    attribute.starts_with("driver.docker")
}
