//! Reads `.conflist`, `.conf` and `.json` files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::list::{ipam_kind, is_plugin_type, kind};
use crate::{NetworkList, Object, Version, is_identifier, json};

const LARGEST_FILE: u64 = 1 << 20;
const MOST_PLUGINS: usize = 64;
/// The name is part of the names of files.
const LONGEST_NAME: usize = 128;

/// Why a file describes no network.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// It cannot be read.
    #[error("cannot read it: {0}")]
    Read(#[from] io::Error),
    /// It is not JSON.
    #[error("it is not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    /// It asks only for these versions, which are unknown here.
    #[error(
        "it asks for cniVersion {}, and this runtime speaks {}; set one of those",
        .0.join(" or "), Version::join(Version::ALL)
    )]
    Version(Vec<String>),
    /// It breaks a rule of the specification.
    #[error("{0}")]
    Invalid(String),
    /// A file in the network's own folder is at fault.
    #[error("{}: {}", .0.display(), .1)]
    Included(PathBuf, Box<ConfigError>),
    /// This file has the same network, and comes first.
    #[error("{} has the same name and comes first; rename or remove one of them", .0.display())]
    Shadowed(PathBuf),
}

/// One file of a configuration folder.
#[derive(Debug)]
pub struct ConfigFile {
    /// Where it is.
    pub path: PathBuf,
    /// The network's name, even if the rest is refused, where that much can be read.
    pub name: Option<String>,
    /// The network, or why there is none.
    pub list: Result<NetworkList, ConfigError>,
}

impl ConfigFile {
    /// Reads one file, with the plugins in `NAME/*.conf` beside it if it is a list.
    pub fn load(path: &Path) -> Self {
        let top = read(path);
        let name = top.as_ref().ok().map(|top| json::text(top, "name").to_owned());
        let list = top.and_then(|top| build(top, Some(path)));
        Self { path: path.to_owned(), name: name.filter(|name| is_network_name(name)), list }
    }

    /// Reads a folder: `.conflist` files by name, then `.conf` and `.json` files by name. The
    /// first file to name a network defines it. A folder that does not exist is empty.
    pub fn load_folder(folder: &Path) -> io::Result<Vec<Self>> {
        let mut paths = files_in(folder, &["conflist", "conf", "json"])?;
        paths.sort_by_key(|path| !has_extension(path, "conflist"));
        let mut files = Vec::<Self>::new();
        for mut file in paths.iter().map(|path| Self::load(path)) {
            if let Some(first) = files.iter().find(|it| it.name.is_some() && it.name == file.name) {
                file.list = Err(ConfigError::Shadowed(first.path.clone()));
            }
            files.push(file);
        }
        Ok(files)
    }
}

impl NetworkList {
    /// Reads a list, or a single plugin's configuration as a list of one.
    pub fn parse(text: &[u8]) -> Result<Self, ConfigError> {
        build(object(text)?, None)
    }
}

fn build(top: Object, path: Option<&Path>) -> Result<NetworkList, ConfigError> {
    let name = match json::text(&top, "name") {
        "" => return invalid("it has no \"name\"; give the network one"),
        name if is_network_name(name) => name.to_owned(),
        name => {
            return invalid(format!(
                "{name:?} cannot name a network; use up to {LONGEST_NAME} letters, digits, \"_\", \
                 \".\" and \"-\", starting with a letter or digit"
            ));
        }
    };
    let cni_version = version(&top)?;
    let (disable_check, disable_gc) = (flag(&top, "disableCheck")?, flag(&top, "disableGC")?);
    let plugins = plugins(top, path.and_then(Path::parent).map(|folder| folder.join(&name)))?;
    for (position, plugin) in (1..).zip(&plugins) {
        check_plugin(plugin).or_else(|why| invalid(format!("plugin {position} {why}")))?;
    }
    Ok(NetworkList { cni_version, name, plugins, disable_check, disable_gc })
}

/// What a file holds decides its form, since people give lists any of the three extensions.
fn plugins(top: Object, own_folder: Option<PathBuf>) -> Result<Vec<Object>, ConfigError> {
    let mut plugins = match json::get(&top, "plugins") {
        None if json::get(&top, "type").is_some() => return Ok(vec![top]),
        None => Vec::new(),
        Some(listed) => match serde_json::from_value::<Vec<Object>>(listed.clone()) {
            Ok(plugins) if !plugins.is_empty() => plugins,
            _ => return invalid("\"plugins\" must be a list of one or more objects"),
        },
    };
    if let (Some(folder), false) = (own_folder, flag(&top, "loadOnlyInlinedPlugins")?) {
        let within = |path: &Path, cause| ConfigError::Included(path.to_owned(), Box::new(cause));
        for path in files_in(&folder, &["conf"]).map_err(|cause| within(&folder, cause.into()))? {
            plugins.push(read(&path).map_err(|cause| within(&path, cause))?);
        }
    }
    match plugins.len() {
        0 => invalid("it has neither \"plugins\" nor \"type\"; list its plugins"),
        1..=MOST_PLUGINS => Ok(plugins),
        _ => invalid(format!("it has more than {MOST_PLUGINS} plugins")),
    }
}

fn check_plugin(plugin: &Object) -> Result<(), String> {
    if kind(plugin).is_empty() {
        return Err("has no \"type\"; give the name of its program".into());
    }
    if let Some(bad) =
        [kind(plugin)].into_iter().chain(ipam_kind(plugin)).find(|it| !is_plugin_type(it))
    {
        return Err(format!("has the type {bad:?}; give the name of a program, with no folder"));
    }
    let is_switches = |it: &Object| it.values().all(|on| on.is_boolean() || on.is_null());
    if json::get(plugin, "capabilities").is_some_and(|it| !it.as_object().is_some_and(is_switches))
    {
        return Err("must give each of its \"capabilities\" as true or false".into());
    }
    Ok(())
}

/// The highest that both sides know.
fn version(top: &Object) -> Result<Version, ConfigError> {
    let several = match json::get(top, "cniVersions") {
        None => &[][..],
        Some(Value::Array(several)) => several,
        Some(_) => return invalid("\"cniVersions\" must be a list, such as [\"1.0.0\"]"),
    };
    let single = json::get(top, "cniVersion").filter(|version| *version != "");
    let asked: Vec<_> = single.into_iter().chain(several).collect();
    match asked.iter().filter_map(|version| Version::parse(version.as_str()?)).max() {
        Some(version) => Ok(version),
        None if asked.is_empty() => Ok(Version::V0_1_0),
        None => Err(ConfigError::Version(asked.iter().map(ToString::to_string).collect())),
    }
}

fn flag(top: &Object, key: &str) -> Result<bool, ConfigError> {
    match json::get(top, key) {
        None => Ok(false),
        Some(Value::Bool(on)) => Ok(*on),
        Some(Value::String(word)) if word.eq_ignore_ascii_case("true") => Ok(true),
        Some(Value::String(word)) if word.eq_ignore_ascii_case("false") => Ok(false),
        Some(other) => invalid(format!("{key:?} is {other}; write true or false")),
    }
}

fn read(path: &Path) -> Result<Object, ConfigError> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return invalid("it is not a regular file");
    }
    let mut text = Vec::new();
    if File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut text)? as u64 > LARGEST_FILE {
        return invalid(format!("it is larger than {} MiB", LARGEST_FILE >> 20));
    }
    object(&text)
}

fn object(text: &[u8]) -> Result<Object, ConfigError> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    if text.trim_ascii().is_empty() {
        return invalid("it is empty");
    } else if text.contains(&0) || str::from_utf8(text).is_err() {
        return invalid("it is not UTF-8 text; save it as UTF-8");
    }
    match serde_json::from_slice(text)? {
        Value::Object(object) => Ok(object),
        _ => invalid("it must hold one JSON object"),
    }
}

/// In the order of their names.
fn files_in(folder: &Path, extensions: &[&str]) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| extensions.iter().any(|it| has_extension(path, it)) && !path.is_dir());
    paths.sort();
    Ok(paths)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

fn is_network_name(name: &str) -> bool {
    is_identifier(name) && name.len() <= LONGEST_NAME
}

fn invalid<T>(why: impl Into<String>) -> Result<T, ConfigError> {
    Err(ConfigError::Invalid(why.into()))
}
