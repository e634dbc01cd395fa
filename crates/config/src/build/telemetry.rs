//! The `telemetry` block.

use metrics::{HostLabel, Settings};

use super::Reader;

pub(super) fn settings(reader: &mut Reader) -> Settings {
    let merged = reader.merged;
    let switch = |name, usual| merged.switch(&format!("telemetry.{name}")).unwrap_or(usual);
    Settings {
        prometheus: switch("prometheus_metrics", true),
        host_label: match (switch("use_node_name", false), switch("disable_hostname", false)) {
            (true, _) => HostLabel::NodeName,
            (false, true) => HostLabel::None,
            (false, false) => HostLabel::Hostname,
        },
        host_usage: switch("publish_node_metrics", false),
        task_usage: switch("publish_allocation_metrics", false),
        dispatched_jobs: !switch("disable_dispatched_job_summary_metrics", false),
        allocation_hooks: !switch("disable_allocation_hook_metrics", false),
        prefixes: prefixes(reader),
        shows_others: switch("filter_default", true),
    }
}

fn prefixes(reader: &mut Reader) -> Vec<(String, bool)> {
    let key = "telemetry.prefix_filter";
    let rules = reader.merged.list(key);
    let read = |rule: &String| {
        let prefix = rule.strip_prefix(['+', '-']);
        if prefix.is_none() {
            reader.reject(key, &format!("{rule:?} must start with + or -"), None);
        }
        Some((prefix?.to_owned(), rule.starts_with('+')))
    };
    rules.iter().filter_map(read).collect()
}
