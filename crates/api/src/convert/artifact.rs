//! The `artifact` block.

use std::collections::BTreeMap;

use model::artifact::{Artifact, Mode, Origin, Source};

use super::field::{Field, given, is_http_token};
use super::outward::texts;
use crate::job as wire;

const MAX_ARTIFACTS: usize = 256;

pub(super) fn read_all(artifacts: &[wire::Artifact], task: &Field) -> Vec<Artifact> {
    let artifacts = task.key("Artifacts").items("artifacts", artifacts, MAX_ARTIFACTS);
    artifacts.iter().map(|(artifact, at)| read(artifact, at)).collect()
}

fn read(artifact: &wire::Artifact, at: &Field) -> Artifact {
    let wire::Artifact {
        getter_source,
        getter_options,
        getter_headers,
        getter_mode,
        getter_insecure,
        relative_dest,
        chown,
    } = artifact;
    let read_map = |key, map: &BTreeMap<String, String>| {
        map.iter().map(|(name, it)| (name.clone(), at.key(key).key(name).text(it))).collect()
    };
    let source = at.key("GetterSource").text(getter_source.as_deref().unwrap_or_default());
    let mode = given(getter_mode).map_or(Mode::Any, |it| at.key("GetterMode").word("mode", it));
    let is_known = !source.has_references() && !getter_options.values().any(|it| it.contains("${"));
    let parsed = is_known.then(|| Source::parse(source.raw(), getter_options, mode));
    match &parsed {
        _ if source.raw().is_empty() => at.error("an artifact needs a `source`", None),
        Some(Err(cause)) => at.key("GetterSource").error(cause, None),
        Some(Ok(Source { origin: Origin::Git(_), .. })) if !getter_headers.is_empty() => {
            let cure = "Put a user and a token in the address, or use `sshkey`.".to_owned();
            at.key("GetterHeaders").error("a git source takes no `headers`", cure);
        }
        _ => {}
    }
    for (name, value) in getter_headers {
        if !is_http_token(name) || value.contains(['\r', '\n']) {
            at.key("GetterHeaders").key(name).error(format!("{name:?} is no HTTP header"), None);
        }
    }
    let destination = given(relative_dest).map_or("local/", String::as_str);
    if climbs_out(destination) {
        let message = format!("the destination {destination:?} is outside the task's directory");
        at.key("RelativeDest").error(message, "Start it with \"local/\".".to_owned());
    }
    Artifact {
        source,
        destination: at.key("RelativeDest").text(destination),
        mode,
        options: read_map("GetterOptions", getter_options),
        headers: read_map("GetterHeaders", getter_headers),
        insecure: getter_insecure.unwrap_or(false),
        chown: *chown,
    }
}

/// `../alloc` is the group's shared folder. The node checks again, with references replaced.
fn climbs_out(path: &str) -> bool {
    let mut names = path.split('/').filter(|name| !["", "."].contains(name));
    names.next() == Some("..") && names.next() != Some("alloc")
}

pub(super) fn write(artifact: &Artifact) -> wire::Artifact {
    wire::Artifact {
        getter_source: Some(artifact.source.to_string()),
        getter_options: texts(&artifact.options),
        getter_headers: texts(&artifact.headers),
        getter_mode: Some(artifact.mode.to_string()),
        getter_insecure: Some(artifact.insecure),
        relative_dest: Some(artifact.destination.to_string()),
        chown: artifact.chown,
    }
}
