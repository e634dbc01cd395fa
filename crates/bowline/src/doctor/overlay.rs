//! Whether the machine can take its part in the overlay, where it is to have one.

use config::{Client, Config};
use network::overlay::{self, Grant};
use network::{Settings, probe};

use super::finding::Finding;
use super::finding::Verdict::{Bad, Doubtful, Good};

const TOPIC: &str = "overlay";

/// A client's configuration says nothing of the overlay, so its node's memory is asked too.
pub(super) fn examine(config: &Config, client: &Client, settings: &Settings) -> Vec<Finding> {
    let state_dir =
        client.state_dir.clone().or(config.data_dir.as_ref().map(|it| it.join("client")));
    let told = match state_dir.map(node::overlay_memory).transpose() {
        Ok(memory) => memory.and_then(|memory| memory.grant()),
        Err(error) => return vec![Finding::new(Bad, TOPIC, error)],
    };
    let grant = match told.transpose() {
        Ok(grant) => grant,
        Err(why) => {
            return vec![Finding::new(Bad, TOPIC, format!("this node has no subnet: {why}"))];
        }
    };
    let Some(range) = config.overlay.map(|it| it.range).or(grant.map(|it| it.range)) else {
        return Vec::new();
    };
    let mut findings = match overlay::conflicts(range, settings) {
        Ok(all) if all.is_empty() => {
            vec![Finding::new(Good, TOPIC, format!("{range} overlaps no address or route"))]
        }
        Ok(all) => (all.iter())
            .map(|it| Finding::new(if it.is_fatal { Bad } else { Doubtful }, TOPIC, &it.text))
            .collect(),
        Err(error) => vec![Finding::new(Bad, TOPIC, error)],
    };
    match probe::tunnel_obstacles() {
        Ok(all) => findings.extend(all.iter().map(|text| Finding::new(Bad, TOPIC, text))),
        Err(error) => findings.push(Finding::new(Bad, TOPIC, error)),
    }
    let is_possible = findings.iter().all(|it| it.verdict != Bad);
    findings.extend(grant.filter(|_| is_possible).map(tunnel));
    findings
}

fn tunnel(Grant { subnet, .. }: Grant) -> Finding {
    match probe::tunnel() {
        Ok(Some(probe::TunnelState { machines, mtu })) => {
            let text = format!("this node has {subnet}; MTU {mtu}; other machines: {machines}");
            Finding::new(Good, TOPIC, text)
        }
        Ok(None) => {
            let text = format!(
                "this node has {subnet}, but its tunnel is not up; start the agent, which makes it \
                 or logs why it cannot"
            );
            Finding::new(Bad, TOPIC, text)
        }
        Err(error) => Finding::new(Bad, TOPIC, error),
    }
}
