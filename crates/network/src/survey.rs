//! The networks in `cni_config_dir`, and whether each can work.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::thread;
use std::time::Duration;

use cni::{Code, ConfigFile, NetworkList, Runtime, Source, Version};

use crate::{Error, Network, host, overlaps};

/// For VERSION, STATUS and the banner, which do no work.
const PATIENCE: Duration = Duration::from_secs(5);
const PROBES_AT_ONCE: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Survey {
    /// One for each file, in the order that decides between two of one name.
    pub networks: Vec<SurveyedNetwork>,
    /// By type: the standard plugins, and every other that a network names.
    pub plugins: BTreeMap<String, SurveyedPlugin>,
    /// Why the folder cannot be read. One that does not exist is merely empty.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SurveyedNetwork {
    pub file: PathBuf,
    /// `None` if not even that can be read.
    pub name: Option<String>,
    /// `None` if the file is refused.
    pub version: Option<Version>,
    /// Keys of [`Survey::plugins`], in order.
    pub plugins: Vec<String>,
    /// Each with its cure. The network can work only if there are none.
    pub problems: Vec<String>,
    /// What the file says to no effect, or to a doubtful one.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SurveyedPlugin {
    /// `None` if it is missing.
    pub source: Option<Source>,
    /// Such as `v1.9.1`, if it says.
    pub release: Option<String>,
    /// The CNI versions that it supports, if it says.
    pub supports: Option<Vec<String>>,
    /// Why it cannot be run, and the cure.
    pub problem: Option<String>,
}

/// What programs answered, for as long as their files stay the same.
pub(crate) type Answers = BTreeMap<PathBuf, (Stamp, SurveyedPlugin)>;
type Stamp = (u64, u64, i64, i64);

impl Network {
    /// Changes nothing, but runs the plugins' programs to ask for their versions and status.
    pub fn survey(&self) -> Survey {
        let runtime = self.runtime.clone().with_path(self.cni_path()).with_timeout(PATIENCE);
        let (files, problem) = match self.config_files() {
            Ok(files) => (files, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        let lists = files.iter().filter_map(|file| file.list.as_ref().ok());
        let kinds: BTreeSet<_> =
            lists.flat_map(NetworkList::plugin_types).chain(runtime.built_in()).collect();
        let kinds = Vec::from_iter(kinds);
        let examined =
            each_at_once(&kinds, |kind| ((*kind).to_owned(), self.examine_plugin(&runtime, kind)));
        let plugins = examined.into_iter().collect();
        let interfaces = host::snapshot().unwrap_or_default().interfaces;
        let networks =
            each_at_once(&files, |file| examine_network(&runtime, file, &plugins, &interfaces));
        Survey { networks, plugins, problem }
    }

    pub(crate) fn config_files(&self) -> Result<Vec<ConfigFile>, Error> {
        let folder = &self.cni_config_dir();
        ConfigFile::load_folder(folder).map_err(|cause| Error::Read { path: folder.clone(), cause })
    }

    fn examine_plugin(&self, runtime: &Runtime, kind: &str) -> SurveyedPlugin {
        let source = match runtime.locate(kind) {
            Ok(source) => source,
            Err(error) => {
                return SurveyedPlugin {
                    problem: Some(explain(&error)),
                    ..SurveyedPlugin::default()
                };
            }
        };
        let Source::Executable(path) = &source else {
            let release = Some(format!("v{}", plugins::REFERENCE_VERSION));
            let supports = runtime.versions(kind).unwrap_or_default();
            return SurveyedPlugin { source: Some(source), release, supports, problem: None };
        };
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let stamp = stamp(path);
        if let Some((_, known)) = answers().get(path).filter(|(then, _)| *then == stamp) {
            return known.clone();
        }
        let mut plugin =
            SurveyedPlugin { source: Some(source.clone()), ..SurveyedPlugin::default() };
        match runtime.versions(kind) {
            Ok(supports) => {
                plugin.supports = supports;
                plugin.release = runtime.banner(kind).as_deref().and_then(release);
                answers().insert(path.clone(), (stamp, plugin.clone()));
            }
            Err(error) => plugin.problem = Some(format!("{error}; repair or replace that program")),
        }
        plugin
    }
}

impl Survey {
    /// Why there is no network of some name in `folder`, and the cure.
    pub fn absence(&self, folder: &Path) -> String {
        let files =
            self.networks.iter().map(|it| (&*it.file, it.name.as_deref(), it.problems.join("; ")));
        self.problem.clone().unwrap_or_else(|| absence(folder, files))
    }
}

/// `files` has each one's path, its network's name, and what is wrong with it.
pub(crate) fn absence<'a>(
    folder: &Path,
    files: impl Iterator<Item = (&'a Path, Option<&'a str>, String)>,
) -> String {
    let (mut names, mut nameless) = (BTreeSet::new(), String::new());
    for (path, name, problem) in files {
        match name {
            Some(name) => drop(names.insert(name)),
            None => nameless += &format!(". Or repair {}: {problem}", path.display()),
        }
    }
    let names = Vec::from_iter(names).join(", ");
    let known = if names.is_empty() { names } else { format!(" (they have: {names})") };
    format!(
        "no file in {} has that \"name\"{known}; add a .conflist there, or set cni_config_dir{nameless}",
        folder.display()
    )
}

/// Adds the cure that only the agent knows.
pub(crate) fn explain(error: &cni::Error) -> String {
    match error {
        cni::Error::Missing { .. } => format!("{error}, or add its folder to cni_path"),
        _ => error.to_string(),
    }
}

fn examine_network(
    runtime: &Runtime,
    file: &ConfigFile,
    plugins: &BTreeMap<String, SurveyedPlugin>,
    interfaces: &[host::Interface],
) -> SurveyedNetwork {
    let list = file.list.as_ref();
    let kinds = list.map(NetworkList::plugin_types).unwrap_or_default();
    let problems = match list {
        Err(error) => vec![error.to_string()],
        Ok(list) => {
            let unfit = |kind: &&str| unfit(kind, plugins.get(*kind)?, list.cni_version);
            let problems: Vec<_> = kinds.iter().filter_map(unfit).collect();
            if problems.is_empty() { unready(runtime, list) } else { problems }
        }
    };
    SurveyedNetwork {
        file: file.path.clone(),
        name: file.name.clone(),
        version: list.ok().map(|list| list.cni_version),
        plugins: kinds.into_iter().map(String::from).collect(),
        problems,
        warnings: list.map(|list| warnings(runtime, list, interfaces)).unwrap_or_default(),
    }
}

fn warnings(runtime: &Runtime, list: &NetworkList, interfaces: &[host::Interface]) -> Vec<String> {
    let mut warnings = plugins::unused_keys(list, |kind| is_built_in(runtime, kind));
    warnings.extend(overlaps::warnings(&plugins::routed_subnets(list), interfaces));
    warnings
}

fn unfit(kind: &str, plugin: &SurveyedPlugin, version: Version) -> Option<String> {
    let other_versions =
        plugin.supports.as_ref().filter(|known| !known.contains(&version.to_string()));
    plugin.problem.clone().or(other_versions.map(|known| {
        format!(
            "it asks for cniVersion {version}, and plugin {kind:?} supports {}; set one of those, \
             or replace the plugin",
            known.join(", ")
        )
    }))
}

/// Only a plain "no" counts: a plugin that is confused by STATUS may still serve ADD.
fn unready(runtime: &Runtime, list: &NetworkList) -> Vec<String> {
    let has_status = list.cni_version >= Version::V1_1_0;
    let status = if has_status {
        runtime.status(list)
    } else {
        runtime.status(&built_in_part(runtime, list))
    };
    let Err(cni::Error::Plugins(failures)) = status else { return Vec::new() };
    let refusals = failures.iter().filter(|failure| match failure.error.code {
        Code::UNSUPPORTED_FIELD | Code::INVALID_CONFIG => true,
        Code::UNAVAILABLE | Code::IMPAIRED => has_status,
        _ => false,
    });
    refusals.map(|it| format!("plugin {:?} is not ready: {}", it.plugin, it.error)).collect()
}

/// Built-in plugins can judge their configuration even in a version that has no STATUS.
fn built_in_part(runtime: &Runtime, list: &NetworkList) -> NetworkList {
    let of = |plugins| NetworkList { cni_version: Version::V1_1_0, plugins, ..list.clone() };
    let runs_no_program = |plugin: &&cni::Object| {
        of(vec![(*plugin).clone()]).plugin_types().iter().all(|kind| is_built_in(runtime, kind))
    };
    of(list.plugins.iter().filter(runs_no_program).cloned().collect())
}

fn is_built_in(runtime: &Runtime, kind: &str) -> bool {
    matches!(runtime.locate(kind), Ok(Source::BuiltIn))
}

/// The first word that looks like a version, as Nomad takes it.
fn release(banner: &str) -> Option<String> {
    let is_version = |word: &&str| {
        let numbers = word.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        numbers.contains('.') && numbers.split('.').all(|part| part.parse::<u32>().is_ok())
    };
    banner.split([' ', ',']).find(is_version).map(String::from)
}

fn stamp(path: &Path) -> Stamp {
    let stamp = |file: std::fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    path.metadata().map(stamp).unwrap_or_default()
}

/// So that one plugin that hangs does not hold up the next.
fn each_at_once<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let work = &work;
    let batch = |items: &[T]| {
        thread::scope(|scope| {
            let start =
                |item| (item, thread::Builder::new().spawn_scoped(scope, move || work(item)));
            let started: Vec<_> = items.iter().map(start).collect();
            let finish = |(item, thread): (_, std::io::Result<thread::ScopedJoinHandle<U>>)| {
                thread.ok().and_then(|it| it.join().ok()).unwrap_or_else(|| work(item))
            };
            started.into_iter().map(finish).collect::<Vec<_>>()
        })
    };
    items.chunks(PROBES_AT_ONCE).flat_map(batch).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_the_first_word_that_looks_like_one() {
        for (banner, expected) in [
            ("CNI bridge plugin v1.9.1 | CNI protocol versions supported: 0.1.0", Some("v1.9.1")),
            ("CNI plugin version unknown | versions supported: 0.1.0, 0.2.0", Some("0.1.0")),
            ("Cilium CNI plugin 1.15.0-rc.1 2024-01-01", Some("1.15.0-rc.1")),
            ("usage: run me. 42", None),
        ] {
            assert_eq!(release(banner).as_deref(), expected);
        }
    }
}
