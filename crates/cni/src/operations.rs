//! ADD, DEL, CHECK, GC, STATUS and VERSION.

use serde_json::json;

use crate::call::VALID_ATTACHMENTS;
use crate::executable::Executable;
use crate::list::kind;
use crate::session::{Apart, Session};
use crate::{
    Added, Attachment, Cached, Call, Code, Command, Error, Failure, NetworkList, Object,
    PluginError, Runtime, Source, Success, ValidAttachment, Version, is_identifier,
    is_interface_name,
};

/// Why a command was not carried out, in part or at all. That is not a failure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Skipped {
    /// The network's version has no such command.
    #[error("{} needs cniVersion {} or later, and the network has {}", .0, .0.since(), .1)]
    Version(Command, Version),
    /// By `disableCheck` or `disableGC`.
    #[error("the network's configuration disables {0}")]
    Disabled(Command),
    /// The plugin of this type lacks the command.
    #[error("plugin {1} does not support {0}")]
    Plugin(Command, String),
}

impl Runtime {
    /// Runs ADD through the list. Nothing runs unless every plugin is found, and after a failure
    /// each plugin that ran gets DEL.
    pub fn add(&self, list: &NetworkList, attachment: &Attachment) -> Result<Added, Error> {
        validate(list, attachment)?;
        if let Some((key, value)) = attachment
            .args
            .iter()
            .find(|(key, value)| key.contains([';', '=']) || value.contains(';'))
        {
            return Err(Error::Name { what: "pair of CNI_ARGS", text: format!("{key}={value}") });
        }
        let sources = self.resolve(list)?;
        let runtime = &self.clone().with_sources(sources.clone());
        let session = Session::open(runtime, list, Apart::Attachment(attachment))?;
        // The plugins would refuse, and undoing that would remove the live attachment.
        if self.cache.as_ref().is_some_and(|cache| cache.read(&list.name, attachment).is_some()) {
            let Attachment { container_id, ifname, .. } = attachment.clone();
            return Err(Error::Exists { container_id, ifname });
        }
        let (mut result, mut warnings) = (None, Vec::new());
        for (position, plugin) in list.plugins.iter().enumerate() {
            let request = list.request(plugin, attachment, result.as_ref());
            match session.call(runtime, Command::Add, list.cni_version, request, attachment) {
                Ok(added) => {
                    warnings.extend(added.warnings);
                    result = Some(added.result);
                }
                Err(failure) => {
                    let ran = &list.plugins[..=position];
                    let rollback = session.undo(runtime, list, ran, attachment, result.as_ref());
                    return Err(Error::Add { failure, rollback });
                }
            }
        }
        if let Some(cache) = &self.cache {
            let (list, attachment) = (list.clone(), attachment.clone());
            let cached = Cached { list, attachment, result: result.clone(), sources };
            warnings.extend(cache.write(&cached).err().map(|cause| {
                let folder = cache.0.display();
                format!(
                    "cannot keep the result in {folder}, so DEL will be sent without it: {cause}"
                )
            }));
        }
        Ok(Added { result: result.unwrap_or_default(), warnings })
    }

    /// Runs DEL through the list in reverse, carrying on past failures. `result` is that of ADD;
    /// without it, the cached one is used if it can be read. After a failure, call it again.
    pub fn del(
        &self,
        list: &NetworkList,
        attachment: &Attachment,
        result: Option<&Success>,
    ) -> Result<(), Error> {
        validate(list, attachment)?;
        let session = Session::open(self, list, Apart::Attachment(attachment))?;
        let cached = self.cache.as_ref().and_then(|cache| cache.result(list, attachment));
        let result = result.or(cached.as_ref());
        Error::unless_empty(session.undo(self, list, &list.plugins, attachment, result))?;
        self.forget(list, attachment)
    }

    /// Asks each plugin that can say whether the attachment still matches the result of ADD.
    pub fn check(
        &self,
        list: &NetworkList,
        attachment: &Attachment,
        result: &Success,
    ) -> Result<Vec<Skipped>, Error> {
        validate(list, attachment)?;
        if list.disable_check {
            return Ok(vec![Skipped::Disabled(Command::Check)]);
        }
        let session = Session::open(self, list, Apart::Attachment(attachment))?;
        let request = |plugin: &Object| list.request(plugin, attachment, Some(result));
        let (skipped, failures) =
            self.ask_each(&session, Command::Check, list, attachment, request);
        Error::unless_empty(failures).map(|()| skipped)
    }

    /// Removes what belongs to no valid attachment: DEL for each cached one, then GC, carrying on
    /// past failures. `valid` is shown the cached ones, and is called under the lock, so that its
    /// answer cannot go stale.
    pub fn gc(
        &self,
        list: &NetworkList,
        valid: impl FnOnce(&[Cached]) -> Vec<ValidAttachment>,
    ) -> Result<Vec<Skipped>, Error> {
        validate_list(list)?;
        if list.disable_gc {
            return Ok(vec![Skipped::Disabled(Command::Gc)]);
        }
        let session = Session::open(self, list, Apart::Everything)?;
        let cached = self.cached(&list.name)?;
        let valid = valid(&cached);
        let mut failures = Vec::new();
        for Cached { list, attachment, result, sources } in cached {
            if valid.contains(&(&attachment).into()) || validate(&list, &attachment).is_err() {
                continue;
            }
            let runtime = &self.clone().with_sources(sources);
            match session.undo(runtime, &list, &list.plugins, &attachment, result.as_ref()) {
                left if left.is_empty() => self.forget(&list, &attachment)?,
                left => failures.extend(left),
            }
        }
        let nobody = &Attachment::default();
        let (skipped, more) = self.ask_each(&session, Command::Gc, list, nobody, |plugin| {
            let mut request = list.request(plugin, nobody, None);
            request.extend(VALID_ATTACHMENTS.map(|key| (key.to_owned(), json!(valid))));
            request
        });
        failures.extend(more);
        Error::unless_empty(failures).map(|()| skipped)
    }

    /// Asks each plugin that can say whether ADD could work now.
    pub fn status(&self, list: &NetworkList) -> Result<Vec<Skipped>, Error> {
        validate_list(list)?;
        if list.cni_version < Command::Status.since() {
            return Ok(vec![Skipped::Version(Command::Status, list.cni_version)]);
        }
        let (session, nobody) =
            (Session::open(self, list, Apart::Nothing)?, &Attachment::default());
        let request = |plugin: &Object| list.request(plugin, nobody, None);
        let (skipped, failures) = self.ask_each(&session, Command::Status, list, nobody, request);
        Error::unless_empty(failures).map(|()| skipped)
    }

    /// The versions that a plugin supports, which may be unknown to this library. `None` from a
    /// program that runs, but does not answer VERSION.
    pub fn versions(&self, kind: &str) -> Result<Option<Vec<String>>, Error> {
        let Source::Executable(program) = self.locate(kind)? else {
            return Ok(Some(self.find(kind)?.versions().iter().map(Version::to_string).collect()));
        };
        // Early plugins want every variable set, whatever the command.
        let dummy = || "dummy".to_owned();
        let attachment = &Attachment {
            container_id: dummy(),
            netns: Some(dummy().into()),
            ifname: dummy(),
            ..Attachment::default()
        };
        let version = Version::V1_1_0;
        let config = [("cniVersion".to_owned(), json!(version))].into_iter().collect();
        let call = Call {
            attachment,
            config,
            version,
            args: String::new(),
            runtime: self,
            lock: None,
            stand_ins: None,
        };
        (Executable(program).ask_versions(&call))
            .map_err(|error| Error::Plugins(vec![Failure { plugin: kind.to_owned(), error }]))
    }

    /// What a plugin's program prints when it is run with no command: by custom, its release.
    pub fn banner(&self, kind: &str) -> Option<String> {
        let Source::Executable(program) = self.locate(kind).ok()? else { return None };
        Executable(program).banner(self.timeout)
    }

    /// Each plugin's input for an attachment, without a previous result. Nothing is run.
    pub fn calls<'a>(&'a self, list: &NetworkList, attachment: &'a Attachment) -> Vec<Call<'a>> {
        let call = |plugin| Call {
            attachment,
            config: list.request(plugin, attachment, None),
            version: list.cni_version,
            args: attachment.joined_args(),
            runtime: self,
            lock: None,
            stand_ins: None,
        };
        list.plugins.iter().map(call).collect()
    }

    /// The cached attachments of a network, libcni's included. Damaged files are left out.
    pub fn cached(&self, network: &str) -> Result<Vec<Cached>, Error> {
        let Some(cache) = &self.cache else { return Ok(Vec::new()) };
        cache.all(network).map_err(Error::file("read", &cache.0))
    }

    fn forget(&self, list: &NetworkList, attachment: &Attachment) -> Result<(), Error> {
        let Some(cache) = &self.cache else { return Ok(()) };
        let path = cache.path(&list.name, attachment);
        cache.remove(&list.name, attachment).map_err(Error::file("remove", &path))
    }

    /// For the commands that came later, which a plugin may lack.
    fn ask_each(
        &self,
        session: &Session,
        command: Command,
        list: &NetworkList,
        attachment: &Attachment,
        request: impl Fn(&Object) -> Object,
    ) -> (Vec<Skipped>, Vec<Failure>) {
        let version = list.cni_version;
        if version < command.since() {
            return (vec![Skipped::Version(command, version)], Vec::new());
        }
        let (mut skipped, mut failures) = (Vec::new(), Vec::new());
        for plugin in &list.plugins {
            let lacks = Skipped::Plugin(command, kind(plugin).to_owned());
            match self.versions(kind(plugin)) {
                Ok(Some(known)) if !known.contains(&version.to_string()) => skipped.push(lacks),
                Err(Error::Plugins(cannot_run)) => failures.extend(cannot_run),
                _ => match session.call(self, command, version, request(plugin), attachment) {
                    Ok(_) => {}
                    Err(failure) if means_unsupported(&failure.error, command) => {
                        skipped.push(lacks)
                    }
                    Err(failure) => failures.push(failure),
                },
            }
        }
        (skipped, failures)
    }
}

/// The specification has no code for a missing command, so plugins say it in many ways.
fn means_unsupported(error: &PluginError, command: Command) -> bool {
    let said = error.to_string().to_lowercase();
    let has = |phrase: &str| said.contains(phrase);
    let names_it = has("command") || error.to_string().contains(command.as_str());
    error.code == Code::INCOMPATIBLE_VERSION
        || has("cni_command")
        || has("not implemented")
        || has("unimplemented")
        || has("unknown command")
        || (names_it && (has("unsupported") || has("not support")))
}

fn validate(list: &NetworkList, attachment: &Attachment) -> Result<(), Error> {
    validate_list(list)?;
    require("container id", &attachment.container_id, is_identifier)?;
    require("interface name", &attachment.ifname, is_interface_name)
}

fn validate_list(list: &NetworkList) -> Result<(), Error> {
    require("network name", &list.name, is_identifier)?;
    if list.plugins.is_empty() { Err(Error::Empty(list.name.clone())) } else { Ok(()) }
}

fn require(what: &'static str, text: &str, valid: fn(&str) -> bool) -> Result<(), Error> {
    valid(text).then_some(()).ok_or_else(|| Error::Name { what, text: text.to_owned() })
}
