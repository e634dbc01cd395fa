//! Which plugins there are, and the settings for running them.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::executable::Executable;
use crate::list::is_plugin_type;
use crate::serve::is_this_program;
use crate::{Attachment, Call, Command, Error, NetworkList, Object, Plugin};

/// What serves a plugin type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// A [`Plugin`] given to [`Runtime::with`].
    BuiltIn,
    /// A program.
    Executable(PathBuf),
}

/// By plugin type.
pub type Sources = BTreeMap<String, Source>;

/// One finished call of one plugin.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exchange<'a> {
    /// What it was asked to do.
    pub command: Command,
    /// `None` for a built-in plugin.
    pub program: Option<&'a Path>,
    /// Empty for GC and STATUS.
    pub attachment: &'a Attachment,
    /// Its configuration, with its `type`.
    pub input: &'a Object,
    /// Its result or error, as it wrote it.
    pub stdout: &'a str,
    /// The end of its log.
    pub stderr: &'a str,
}

type Observer = dyn Fn(&Exchange) + Send + Sync;

/// A set of plugins, and the rules for calling them. Every operation blocks, and those for
/// different containers may run at once. Cloning is cheap.
#[derive(Clone)]
pub struct Runtime {
    plugins: BTreeMap<String, Arc<dyn Plugin>>,
    sources: Sources,
    observer: Option<Arc<Observer>>,
    pub(crate) path: Vec<PathBuf>,
    pub(crate) timeout: Duration,
    pub(crate) cache: Option<Cache>,
    pub(crate) locks: Option<PathBuf>,
    pub(crate) stand_in: Option<PathBuf>,
    /// Whether this process is itself a plugin, which its caller times and kills.
    pub(crate) delegating: bool,
}

impl Default for Runtime {
    /// No plugins, no cache and no locks.
    fn default() -> Self {
        Self {
            plugins: BTreeMap::new(),
            sources: Sources::new(),
            observer: None,
            path: Vec::new(),
            timeout: Duration::from_secs(60),
            cache: None,
            locks: None,
            stand_in: None,
            delegating: false,
        }
    }
}

impl Runtime {
    /// Lets `plugin` serve this `type` in the calling thread, unless a program on the path has
    /// that name.
    #[must_use]
    pub fn with(mut self, kind: &str, plugin: impl Plugin + 'static) -> Self {
        self.plugins.insert(kind.to_owned(), Arc::new(plugin));
        self
    }

    /// Sets the folders that are searched for programs, in order: `CNI_PATH`.
    #[must_use]
    pub fn with_path(self, folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { path: folders.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets how long one call of a program may take before its process group is killed. The
    /// default is a minute.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Keeps each attachment's arguments and result in a folder, in libcni's format. Its own is
    /// `/var/lib/cni/results`.
    #[must_use]
    pub fn with_cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(Cache(folder.into())), ..self }
    }

    /// Keeps locks in a folder, best under `/run`. Operations on one attachment then take turns, GC
    /// runs alone, and a program that outlives a killed runtime is waited for. Without this, all
    /// that is the caller's duty.
    #[must_use]
    pub fn with_locks(self, folder: impl Into<PathBuf>) -> Self {
        Self { locks: Some(folder.into()), ..self }
    }

    /// Lets programs delegate to the built-in plugins, through links to `program` at the end of
    /// their `CNI_PATH`. It must [`serve`](crate::serve) the type that it is called by.
    #[must_use]
    pub fn with_stand_in(self, program: impl Into<PathBuf>) -> Self {
        Self { stand_in: Some(program.into()), ..self }
    }

    /// Fixes what serves these types, whatever is on the path: DEL should reach what served ADD.
    #[must_use]
    pub fn with_sources(self, sources: Sources) -> Self {
        Self { sources, ..self }
    }

    /// Shows each call to `observer`. Configurations can hold secrets.
    #[must_use]
    pub fn with_observer(self, observer: impl Fn(&Exchange) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// The types that can be served in this process.
    pub fn built_in(&self) -> impl Iterator<Item = &str> {
        self.plugins.keys().map(String::as_str)
    }

    /// Finds what would serve a type.
    pub fn locate(&self, kind: &str) -> Result<Source, Error> {
        if !is_plugin_type(kind) {
            return Err(Error::Name { what: "plugin type", text: kind.to_owned() });
        } else if let Some(source) = self.sources.get(kind) {
            return Ok(source.clone());
        }
        let is_built_in = self.plugins.contains_key(kind);
        let is_self = |path: &Path| self.delegating && is_this_program(path);
        match self.path.iter().map(|folder| folder.join(kind)).find(|path| path.is_file()) {
            Some(path) if is_built_in && is_self(&path) => Ok(Source::BuiltIn),
            Some(path) if path.metadata().is_ok_and(|it| it.permissions().mode() & 0o111 == 0) => {
                Err(Error::NotExecutable(path.display().to_string()))
            }
            Some(path) => Ok(Source::Executable(path)),
            None if is_built_in => Ok(Source::BuiltIn),
            None => Err(Error::Missing { plugin: kind.to_owned(), searched: self.path.clone() }),
        }
    }

    /// Finds every plugin of a network.
    pub fn resolve(&self, list: &NetworkList) -> Result<Sources, Error> {
        let kinds = list.plugin_types().into_iter();
        kinds.map(|kind| Ok((kind.to_owned(), self.locate(kind)?))).collect()
    }

    pub(crate) fn delegating(self, path: Vec<PathBuf>) -> Self {
        let path = path.into_iter().filter(|folder| !folder.as_os_str().is_empty()).collect();
        Self { path, timeout: Duration::MAX, delegating: true, ..self }
    }

    pub(crate) fn find(&self, kind: &str) -> Result<Arc<dyn Plugin>, Error> {
        let missing = || Error::Missing { plugin: kind.to_owned(), searched: Vec::new() };
        match self.locate(kind)? {
            Source::BuiltIn => self.plugins.get(kind).cloned().ok_or_else(missing),
            Source::Executable(path) => Ok(Arc::new(Executable(path))),
        }
    }

    /// `output` gives standard output and standard error.
    pub(crate) fn observe(
        &self,
        command: Command,
        call: &Call,
        program: Option<&Path>,
        output: impl FnOnce() -> [String; 2],
    ) {
        if let Some(observer) = &self.observer {
            let ([stdout, stderr], attachment) = (&output(), call.attachment);
            observer(&Exchange {
                command,
                program,
                attachment,
                input: &call.config,
                stdout,
                stderr,
            });
        }
    }
}
