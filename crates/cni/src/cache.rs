//! What ADD was given and gave, in the files that libcni keeps.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attachment, NetworkList, Object, Sources, Success};

const KIND: &str = "cniCacheV1";
const LARGEST_FILE: u64 = 16 << 20;

/// An attachment as it was made. Run DEL and CHECK from this, since files may have changed since.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cached {
    /// The network at the time.
    pub list: NetworkList,
    /// The arguments of ADD.
    pub attachment: Attachment,
    /// Its result, unless that cannot be read.
    pub result: Option<Success>,
    /// For [`Runtime::with_sources`](crate::Runtime::with_sources). Empty if libcni made it.
    pub sources: Sources,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    kind: String,
    container_id: String,
    /// The list, in base64.
    config: String,
    if_name: String,
    network_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    netns: Option<PathBuf>,
    cni_args: Option<Vec<(String, String)>>,
    capability_args: Option<Object>,
    result: Value,
    /// Ours alone; libcni passes over it.
    bowline_sources: Sources,
}

/// A folder such as `/var/lib/cni/results`.
#[derive(Clone)]
pub(crate) struct Cache(pub(crate) PathBuf);

impl Cache {
    pub(crate) fn path(&self, network: &str, attachment: &Attachment) -> PathBuf {
        self.0.join(attachment.key(network))
    }

    pub(crate) fn write(&self, cached: &Cached) -> io::Result<()> {
        let Cached { list, attachment, result, sources } = cached;
        let result = result.as_ref().and_then(|result| result.to_json(list.cni_version).ok());
        let stored = Stored {
            kind: KIND.into(),
            container_id: attachment.container_id.clone(),
            config: BASE64_STANDARD.encode(serde_json::to_vec(list)?),
            if_name: attachment.ifname.clone(),
            network_name: list.name.clone(),
            netns: attachment.netns.clone(),
            cni_args: Some(attachment.args.clone()),
            capability_args: Some(attachment.capability_args.clone()),
            result: result.unwrap_or_default(),
            bowline_sources: sources.clone(),
        };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let draft = self.draft(&list.name, attachment);
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec(&stored)?)?;
        fs::rename(draft, self.path(&list.name, attachment))
    }

    /// `None` also for a file that is damaged, or is another attachment's by a clash of dashes.
    pub(crate) fn read(&self, network: &str, attachment: &Attachment) -> Option<Cached> {
        decode(&self.path(network, attachment)).filter(|it| it.is(network, attachment))
    }

    /// Early versions of libcni stored the bare result.
    pub(crate) fn result(&self, list: &NetworkList, attachment: &Attachment) -> Option<Success> {
        self.read(&list.name, attachment).and_then(|cached| cached.result).or_else(|| {
            let bare: Object = contents(&self.path(&list.name, attachment))?;
            let is_result = ["ips", "ip4", "ip6"].iter().any(|key| bare.contains_key(*key));
            Success::from_json(&bare, list.cni_version).ok().filter(|_| is_result)
        })
    }

    pub(crate) fn all(&self, network: &str) -> io::Result<Vec<Cached>> {
        let mut found = Vec::new();
        for entry in unless_absent(fs::read_dir(&self.0))?.into_iter().flatten() {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(network) {
                found.extend(decode(&entry.path()).filter(|it| it.list.name == network));
            }
        }
        found.sort_by_key(|cached| cached.attachment.key(network));
        Ok(found)
    }

    pub(crate) fn remove(&self, network: &str, attachment: &Attachment) -> io::Result<()> {
        let path = self.path(network, attachment);
        let is_anothers = decode(&path).is_some_and(|it| !it.is(network, attachment));
        let paths =
            [self.draft(network, attachment)].into_iter().chain((!is_anothers).then_some(path));
        // On a read-only file system even removing nothing fails.
        paths
            .filter(|path| path.is_file())
            .try_for_each(|it| unless_absent(fs::remove_file(it)).map(drop))
    }

    /// Named after the attachment, so that DEL finds one that a crash left.
    fn draft(&self, network: &str, attachment: &Attachment) -> PathBuf {
        self.0.join(format!(".{}", attachment.key(network)))
    }
}

impl Cached {
    fn is(&self, network: &str, attachment: &Attachment) -> bool {
        self.list.name == network
            && self.attachment.container_id == attachment.container_id
            && self.attachment.ifname == attachment.ifname
    }
}

fn decode(path: &Path) -> Option<Cached> {
    let stored = contents::<Stored>(path).filter(|stored| stored.kind == KIND)?;
    let list = NetworkList::parse(&BASE64_STANDARD.decode(stored.config).ok()?).ok()?;
    let result = stored.result.as_object();
    Some(Cached {
        result: result.and_then(|result| Success::from_json(result, list.cni_version).ok()),
        list,
        attachment: Attachment {
            container_id: stored.container_id,
            netns: stored.netns.filter(|path| !path.as_os_str().is_empty()),
            ifname: stored.if_name,
            args: stored.cni_args.unwrap_or_default(),
            capability_args: stored.capability_args.unwrap_or_default(),
        },
        sources: stored.bowline_sources,
    })
}

fn contents<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    let mut bytes = Vec::new();
    let file = path.is_file().then(|| File::open(path).ok())??;
    file.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok()
}

fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
