//! A link's settings from before it was tuned, in the reference plugin's file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use cni::Call;
use netlink::route::LinkSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::doomed::first_error;

const DEFAULT_FOLDER: &str = "/run/cni/tuning";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    mac: Option<String>,
    mtu: Option<u32>,
    promisc: Option<bool>,
    allmulti: Option<bool>,
    #[serde(rename = "txQLen")]
    queue_length: Option<u32>,
    /// The reference plugin neither writes this nor minds it.
    bowline: Option<Origin>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Origin {
    version: u32,
    /// Networks share the folder, and GC is for one of them.
    network: String,
}

/// Reads nothing else, so that DEL works even when the settings are wrong.
fn folder(call: &Call) -> PathBuf {
    let given = call.get("dataDir").and_then(Value::as_str).filter(|it| !it.is_empty());
    given.unwrap_or(DEFAULT_FOLDER).into()
}

fn path(call: &Call, container: &str, ifname: &str) -> PathBuf {
    folder(call).join(format!("{container}_{ifname}.json"))
}

pub(super) fn own_path(call: &Call) -> PathBuf {
    path(call, &call.attachment.container_id, &call.attachment.ifname)
}

/// Written in place, so that a crash leaves no other file. Nothing is tuned until it is whole.
pub(super) fn save(call: &Call, settings: LinkSettings) -> Result<(), Error> {
    let stored = Stored {
        mac: settings.mac.map(|mac| mac.to_string()),
        mtu: settings.mtu,
        promisc: settings.promiscuous,
        allmulti: settings.all_multicast,
        queue_length: settings.queue_length,
        bowline: Some(Origin { version: VERSION, network: call.network().to_owned() }),
    };
    let path = own_path(call);
    let write = || {
        DirBuilder::new().recursive(true).mode(0o755).create(folder(call))?;
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
        file.write_all(&serde_json::to_vec(&stored)?)
    };
    write().map_err(Error::file("write", &path))
}

/// A file that is missing or damaged has nothing to restore.
pub(super) fn load(call: &Call) -> Result<LinkSettings, Error> {
    let stored = read(&own_path(call))?;
    Ok(LinkSettings {
        mac: stored.mac.and_then(|text| text.parse().ok()),
        mtu: stored.mtu.filter(|mtu| *mtu != 0),
        promiscuous: stored.promisc,
        all_multicast: stored.allmulti,
        queue_length: stored.queue_length,
    })
}

fn read(path: &Path) -> Result<Stored, Error> {
    let bytes = fs::read(path).unwrap_or_default();
    let value: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if value["bowline"]["version"].as_u64() > Some(VERSION.into()) {
        return Err(Error::Newer(path.display().to_string()));
    }
    Ok(Stored::deserialize(value).unwrap_or_default())
}

pub(super) fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(Error::file("remove", path)),
    }
}

pub(super) fn collect_garbage(call: &Call) -> Result<(), Error> {
    let valid = call.valid_attachments()?;
    let kept: Vec<_> = valid.iter().map(|it| path(call, &it.container_id, &it.ifname)).collect();
    let files = fs::read_dir(folder(call)).into_iter().flatten().flatten().map(|it| it.path());
    let sweep = |file: PathBuf| match read(&file)?.bowline {
        Some(origin) if origin.network == call.network() => remove(&file),
        _ => Ok(()),
    };
    first_error(files.filter(|file| file.is_file() && !kept.contains(file)).map(sweep))
}
