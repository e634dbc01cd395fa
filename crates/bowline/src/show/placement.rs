//! Why allocations have no node.

use std::collections::BTreeMap;

use api::view::Metrics;

use crate::terminal::harmless;

/// For each group that could not be placed, a heading and then its reasons.
pub(crate) fn failures(groups: &BTreeMap<String, Metrics>) -> Vec<String> {
    let group = |(name, metrics): (&String, &Metrics)| {
        let count = metrics.coalesced_failures.saturating_add(1);
        let noun = if count == 1 { "allocation" } else { "allocations" };
        format!("Task Group {name:?} (failed to place {count} {noun}):\n{}", reasons(metrics))
    };
    groups.iter().map(group).collect()
}

/// One indented line each.
pub(crate) fn reasons(metrics: &Metrics) -> String {
    let mut lines = Vec::new();
    if metrics.nodes_evaluated == 0 {
        lines.push("No nodes were eligible for evaluation".to_owned());
    }
    if metrics.nodes_in_pool == 0 {
        lines.push("No nodes are available in the job's node pool".to_owned());
    }
    for (name, _) in metrics.nodes_available.iter().filter(|(_, nodes)| **nodes == 0) {
        lines.push(format!("No nodes are available in datacenter \"{name}\""));
    }
    for (name, nodes) in &metrics.constraint_filtered {
        lines.push(format!("Constraint \"{name}\": {nodes} nodes excluded by filter"));
    }
    if metrics.nodes_exhausted > 0 {
        lines.push(format!("Resources exhausted on {} nodes", metrics.nodes_exhausted));
    }
    for (name, nodes) in &metrics.dimension_exhausted {
        lines.push(format!("Dimension \"{name}\" exhausted on {nodes} nodes"));
    }
    lines.iter().map(|line| format!("  * {}", harmless(line))).collect::<Vec<_>>().join("\n")
}
