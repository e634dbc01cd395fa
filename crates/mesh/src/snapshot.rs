//! The file that tells a proxy everything, and the folder that holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub service: String,
    /// Read only when the proxy starts. All else holds from the next connection on.
    pub listeners: Listeners,
    pub credentials: Credentials,
    pub callers: Callers,
    /// The healthy ones, by the address of their upstream's listener.
    pub endpoints: BTreeMap<SocketAddr, Vec<Endpoint>>,
    /// Why an upstream has no endpoint, and the cure, by the same address.
    #[serde(default)]
    pub absences: BTreeMap<SocketAddr, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listeners {
    /// `None` for a service that only calls others.
    pub inbound: Option<Inbound>,
    pub upstreams: Vec<Upstream>,
    /// By port.
    pub exposed: BTreeMap<u16, Vec<Exposed>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inbound {
    pub port: u16,
    pub service: SocketAddr,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    pub listen: SocketAddr,
    pub service: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposed {
    pub path: String,
    pub service: SocketAddr,
    /// The same for all paths of one port.
    #[serde(default)]
    pub is_http2: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    pub trust_domain: String,
    pub roots: Vec<String>,
    pub certificate: String,
    pub private_key: String,
}

/// Who may call the service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Callers {
    pub allow: bool,
    /// Those for whom the opposite holds.
    pub except: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// The ways to one proxy, likeliest first.
    pub addresses: Vec<SocketAddr>,
    pub weight: u16,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    snapshot: T,
}

impl Snapshot {
    pub(crate) fn read(file: &File) -> io::Result<Self> {
        let mut text = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut text)?;
        match serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&text)?.version {
            FORMAT => Ok(serde_json::from_slice::<Versioned<Self>>(&text)?.snapshot),
            other => Err(io::Error::other(format!("its format is {other}, not {FORMAT}"))),
        }
    }
}

/// A proxy's root directory. Anyone may read it, so its parent is made root's alone.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Blocks.
    pub fn write(&self, snapshot: &Snapshot) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        fs::set_permissions(&self.0, Permissions::from_mode(0o755))?;
        match mknodat(CWD, self.ready_pipe(), FileType::Fifo, Mode::from_raw_mode(0o600), 0) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        let text = serde_json::to_vec(&Versioned { version: FORMAT, snapshot })?;
        linux::fs::write_atomic_unsynced(&self.snapshot(), &text, 0o644)
    }

    /// Whether a proxy could start from it. Blocks.
    pub fn is_filled(&self) -> bool {
        File::open(self.snapshot()).and_then(|file| Snapshot::read(&file)).is_ok()
    }

    /// Returns once the proxy that was last started listens.
    pub async fn ready(&self) -> io::Result<()> {
        let mut pipe =
            pipe::OpenOptions::new().read_write(true).open_receiver(self.ready_pipe())?;
        pipe.read_u8().await.map(drop)
    }

    pub(crate) fn snapshot(&self) -> PathBuf {
        self.0.join("snapshot.json")
    }

    pub(crate) fn ready_pipe(&self) -> PathBuf {
        self.0.join("ready")
    }
}
