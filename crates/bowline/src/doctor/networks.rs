//! The CNI networks, and their plugins.

use cni::Source;
use network::{Network, Settings, Survey, SurveyedNetwork};

use super::finding::Finding;
use super::finding::Verdict::{Bad, Doubtful, Good};

pub(super) fn examine(settings: &Settings) -> Vec<Finding> {
    let survey = Network::new(settings.clone()).survey();
    if let Some(problem) = &survey.problem {
        let text = format!("{problem}; set cni_config_dir to a folder that can be read");
        return vec![Finding::new(Bad, "cni", text)];
    }
    if survey.networks.is_empty() {
        let text = format!("no networks in {}", settings.cni_config_dir.display());
        return vec![Finding::new(Good, "cni", text)];
    }
    survey.networks.iter().flat_map(|network| describe(network, &survey)).collect()
}

fn describe(network: &SurveyedNetwork, survey: &Survey) -> Vec<Finding> {
    let file = network.file.display();
    let title = network.name.as_ref().map_or(file.to_string(), |name| format!("{name} ({file})"));
    if !network.problems.is_empty() {
        let failure = |problem| Finding::new(Bad, "cni", format!("{title}: {problem}"));
        return network.problems.iter().map(failure).collect();
    }
    let plugin = |kind: &String| {
        let plugin = survey.plugins.get(kind).cloned().unwrap_or_default();
        let release = plugin.release.unwrap_or_else(|| "of unknown version".to_owned());
        match plugin.source {
            Some(Source::Executable(path)) => format!("{} {release}", path.display()),
            _ => format!("built-in {kind} {release}"),
        }
    };
    let plugins = Vec::from_iter(network.plugins.iter().map(plugin)).join(", ");
    let version = network.version.map(|it| format!("CNI {it}, ")).unwrap_or_default();
    let warning = |warning| Finding::new(Doubtful, "cni", format!("{title}: {warning}"));
    let usable = Finding::new(Good, "cni", format!("{title}: {version}{plugins}"));
    [usable].into_iter().chain(network.warnings.iter().map(warning)).collect()
}
