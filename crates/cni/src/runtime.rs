//! Runs a list of plugins.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::executable::Executable;
use crate::list::kind;
use crate::{
    Added, Attachment, Call, NetworkList, Object, Plugin, PluginError, Success, VERSION,
    is_identifier, is_interface_name,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("network {network} asks for CNI version {asked:?}; this runtime speaks {VERSION}")]
    Version { network: String, asked: String },
    #[error("{text:?} is not a valid {what}")]
    Name { what: &'static str, text: String },
    #[error("network {0} lists no plugins")]
    Empty(String),
    #[error("there is no CNI plugin {kind:?}; there are: {known}")]
    Missing { kind: String, known: String },
    #[error("{failure}{}", listed("; undoing it failed too: ", rollback))]
    Add { failure: Failure, rollback: Vec<Failure> },
    #[error("{}", listed("", .0))]
    Del(Vec<Failure>),
}

/// One plugin's refusal.
#[derive(Debug, thiserror::Error)]
#[error("plugin {plugin}: {error}")]
pub struct Failure {
    pub plugin: String,
    pub error: PluginError,
}

fn listed(lead: &str, failures: &[Failure]) -> String {
    let texts: Vec<_> = failures.iter().map(Failure::to_string).collect();
    if texts.is_empty() { String::new() } else { format!("{lead}{}", texts.join("; ")) }
}

/// A set of plugins, and the rules for calling them.
///
/// The caller must not run two operations for one container at once.
#[derive(Clone)]
pub struct Runtime {
    plugins: BTreeMap<String, Arc<dyn Plugin>>,
    pub(crate) path: Vec<PathBuf>,
    pub(crate) timeout: Duration,
    /// Whether this process is itself a plugin, which its caller times and kills.
    pub(crate) delegating: bool,
}

impl Default for Runtime {
    fn default() -> Self {
        Self {
            plugins: BTreeMap::new(),
            path: Vec::new(),
            timeout: Duration::from_secs(60),
            delegating: false,
        }
    }
}

impl Runtime {
    /// Lets `plugin` serve configurations of this `type`.
    #[must_use]
    pub fn with(mut self, kind: &str, plugin: impl Plugin + 'static) -> Self {
        self.plugins.insert(kind.to_owned(), Arc::new(plugin));
        self
    }

    /// The types that are served in this process.
    pub fn built_in(&self) -> impl Iterator<Item = &str> {
        self.plugins.keys().map(String::as_str)
    }

    pub(crate) fn delegating(self, path: Vec<PathBuf>) -> Self {
        Self { path, timeout: Duration::MAX, delegating: true, ..self }
    }

    /// Runs ADD through the list. Nothing runs unless every plugin is found, and after a failure
    /// each plugin that ran gets DEL.
    pub fn add(&self, list: &NetworkList, attachment: &Attachment) -> Result<Added, Error> {
        validate(list, attachment)?;
        list.plugin_types().try_for_each(|kind| self.find(kind).map(drop))?;
        let mut previous: Option<Success> = None;
        let mut warnings = Vec::new();
        for (position, config) in list.plugins.iter().enumerate() {
            let request = list.request(config, attachment, previous.as_ref());
            match self.call(request, attachment, |plugin, call| plugin.add(call)) {
                Ok(added) => {
                    warnings.extend(added.warnings);
                    previous = Some(added.result);
                }
                Err(failure) => {
                    let ran = &list.plugins[..=position];
                    let rollback = self.undo(list, ran, attachment, previous.as_ref());
                    return Err(Error::Add { failure, rollback });
                }
            }
        }
        Ok(Added { result: previous.unwrap_or_default(), warnings })
    }

    /// Runs DEL through the list in reverse, carrying on past failures. `result` is that of ADD,
    /// if it was kept.
    pub fn del(
        &self,
        list: &NetworkList,
        attachment: &Attachment,
        result: Option<&Success>,
    ) -> Result<(), Error> {
        validate(list, attachment)?;
        let failures = self.undo(list, &list.plugins, attachment, result);
        if failures.is_empty() { Ok(()) } else { Err(Error::Del(failures)) }
    }

    fn undo(
        &self,
        list: &NetworkList,
        configs: &[Object],
        attachment: &Attachment,
        result: Option<&Success>,
    ) -> Vec<Failure> {
        let del = |config| {
            let request = list.request(config, attachment, result);
            self.call(request, attachment, |plugin, call| plugin.del(call)).err()
        };
        configs.iter().rev().filter_map(del).collect()
    }

    fn call<T>(
        &self,
        config: Object,
        attachment: &Attachment,
        operation: impl FnOnce(&dyn Plugin, &Call) -> Result<T, PluginError>,
    ) -> Result<T, Failure> {
        let args: Vec<_> =
            attachment.args.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let (args, version) = (args.join(";"), crate::Version::V1_0_0);
        let call = Call { attachment, config, version, args, runtime: self, lock: None };
        let kind = kind(&call.config);
        (self.find(kind).map_err(|error| PluginError::new(crate::Code::INVALID_CONFIG, error)))
            .and_then(|plugin| operation(&*plugin, &call))
            .map_err(|error| Failure { plugin: kind.to_owned(), error })
    }

    pub(crate) fn find(&self, kind: &str) -> Result<Arc<dyn Plugin>, Error> {
        let found = self.path.iter().map(|folder| folder.join(kind)).find(|path| path.is_file());
        let is_self =
            |path: &PathBuf| self.plugins.contains_key(kind) && crate::serve::is_this_program(path);
        if let Some(path) = found.filter(|path| !kind.contains('/') && !is_self(path)) {
            return Ok(Arc::new(Executable(path)));
        }
        self.plugins.get(kind).cloned().ok_or_else(|| Error::Missing {
            kind: kind.to_owned(),
            known: self.plugins.keys().cloned().collect::<Vec<_>>().join(", "),
        })
    }
}

fn validate(list: &NetworkList, attachment: &Attachment) -> Result<(), Error> {
    let name = |what, text: &str, valid: fn(&str) -> bool| {
        valid(text).then_some(()).ok_or_else(|| Error::Name { what, text: text.to_owned() })
    };
    name("network name", &list.name, is_identifier)?;
    name("container id", &attachment.container_id, is_identifier)?;
    name("interface name", &attachment.ifname, is_interface_name)?;
    if list.cni_version != VERSION {
        return Err(Error::Version { network: list.name.clone(), asked: list.cni_version.clone() });
    }
    if list.plugins.is_empty() {
        return Err(Error::Empty(list.name.clone()));
    }
    Ok(())
}
