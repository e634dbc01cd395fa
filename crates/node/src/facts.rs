//! The properties of the node that an allocation's job refers to, as they were when it arrived.
//!
//! A task that restarts thus gets the environment that it had, whatever the agent's version and
//! configuration have become.

use std::collections::BTreeMap;

use model::{Node, Shape, Text};
use serde::{Deserialize, Serialize};

const DATACENTER: &str = "node.datacenter";

/// By name, such as `meta.rack`. `None` is a property that the node lacked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts(BTreeMap<String, Option<String>>);

impl Facts {
    pub(crate) fn gather(shape: &Shape, node: &Node) -> Self {
        let mut facts = BTreeMap::from([(DATACENTER.to_owned(), node.property(DATACENTER))]);
        // As JSON, so that no field which holds a reference can be overlooked.
        let all_text = serde_json::to_string(shape).unwrap_or_default();
        Text::from(&all_text).resolve(|name| {
            if ["attr.", "meta.", "node."].iter().any(|kind| name.starts_with(kind)) {
                facts.insert(name.to_owned(), node.property(name));
            }
            None::<String>
        });
        Self(facts)
    }

    /// After a reboot. What the node lacks, perhaps because it has no address yet, is kept.
    pub(crate) fn renew(&mut self, node: &Node) {
        for (name, value) in &mut self.0 {
            *value = node.property(name).or(value.take());
        }
    }

    pub(crate) fn get(&self, name: &str, node: &Node) -> Option<String> {
        self.0.get(name).cloned().unwrap_or_else(|| node.property(name))
    }

    pub(crate) fn datacenter(&self, node: &Node) -> String {
        self.get(DATACENTER, node).unwrap_or_default()
    }
}
